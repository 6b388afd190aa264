import pytest
import torch

from fathomer.nn.attention import EfficientAttention
from fathomer.nn.blocks import Node, WiredBlock
from fathomer.nn.pruning import prune_block
from fathomer.nn.wiring import WiringSettings
from fathomer.runtime.model_folder import Wiring


def test_seeds_cascade_and_zero_is_a_seed_too():
    assert [WiringSettings(seed=2).block_seed(block) for block in range(3)] == [4, 6, 8]
    assert len({WiringSettings(seed=0, nodes=8).draw(block) for block in range(5)}) == 5


def test_the_papers_numbers_give_one_graph():
    assert {len(WiringSettings(seed=seed).draw(0).edges) for seed in range(20)} == {10}


def test_stored_graphs_outrank_the_seed():
    stored = Wiring(nodes=2, edges=((0, 1),))
    assert next(WiringSettings().wirings([stored])) == stored


def test_each_input_of_a_node_has_its_own_weight():
    node = Node(2, torch.nn.Identity())
    node.gates.data = torch.tensor([0.0, 100.0])
    assert node([torch.tensor(2.0), torch.tensor(10.0)]).item() == pytest.approx(11)


def test_efficient_attention_equals_its_quadratic_form():
    torch.manual_seed(0)
    attention, x = EfficientAttention(4, 1), torch.randn(1, 4, 3, 5)
    keys, queries, values = (layer(x)[0].flatten(1) for layer in (attention.keys, attention.queries, attention.values))
    weights = keys.softmax(1).T @ queries.softmax(0)
    torch.testing.assert_close(attention(x), x + attention.project((values @ weights).view(x.shape)))


def test_pruning_drops_the_weak_branch_and_keeps_the_function():
    torch.manual_seed(0)
    block = WiredBlock(Wiring(nodes=4, edges=((0, 1), (0, 2), (1, 3), (2, 3))), 3, 4, 3, 2, "relu").eval()
    block.nodes[3].gates.data = torch.tensor([-20.0, 2.0])
    x = torch.randn(2, 3, 8, 8)
    before = block(x)
    prune_block(block, 0.75)
    assert block.wiring == Wiring(nodes=3, edges=((0, 1), (1, 2)))
    torch.testing.assert_close(block(x), before)

import torch
from torch import nn

from fathomer.training.muon import Muon


def test_muon_fits_a_convolution_and_its_bias_and_resumes_from_its_state():
    torch.manual_seed(0)
    teacher, student, images = nn.Conv2d(12, 16, 3), nn.Conv2d(12, 16, 3), torch.randn(8, 12, 8, 8)
    optimizer = Muon(list(student.parameters()), torch.float32, lr=0.01, weight_decay=0, fused=True)

    def closure():
        student.zero_grad()
        loss = (student(images) - teacher(images).detach()).square().mean()
        loss.backward()
        return loss

    losses = [optimizer.step(closure).item() for _ in range(40)]
    optimizer.load_state_dict(optimizer.state_dict())
    losses += [optimizer.step(closure).item() for _ in range(40)]
    assert losses[-1] < losses[0] / 100
    torch.testing.assert_close(student.bias, teacher.bias, atol=0.03, rtol=0)

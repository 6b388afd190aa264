"""Attention over positions and over channels."""

from torch import Tensor, nn


class EfficientAttention(nn.Module):
    """Residual multi-head attention in linear time (Shen et al.): keys and queries each get a softmax."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, channels // heads
        self.keys = nn.Conv2d(channels, channels, kernel_size=1, bias=False)  # a softmax over positions ignores a bias
        self.queries = nn.Conv2d(channels, channels, kernel_size=1)
        self.values = nn.Conv2d(channels, channels, kernel_size=1)
        self.project = nn.Conv2d(channels, channels, kernel_size=1)

    def forward(self, x: Tensor) -> Tensor:
        """B x C x H x W, in and out."""
        by_head = (x.shape[0], self.heads, self.head_width, -1)  # the last axis is the H x W positions
        keys = self.keys(x).reshape(by_head).softmax(dim=3)
        queries = self.queries(x).reshape(by_head).softmax(dim=2)
        context = self.values(x).reshape(by_head) @ keys.transpose(2, 3)
        return x + self.project((context @ queries).reshape(x.shape))


class SqueezeExcite(nn.Module):
    """Weights each channel by a gate computed from all channels' means."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 2)
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, hidden, kernel_size=1, bias=False),
            nn.ReLU(),
            nn.Conv2d(hidden, channels, kernel_size=1, bias=False),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)

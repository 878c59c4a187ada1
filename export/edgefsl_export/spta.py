"""Lee and Yoo's backbones for 84 px images, with the parameter names of their checkpoints.

Each maps (N, 3, H, W) to pooled features (N, D), and has no classifier.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import relu
from torchvision.models.resnet import BasicBlock, ResNet

MOBILENET_WIDTHS = (32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)


def _sequence(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def mobilenet() -> nn.Module:
    # Every widening but the first halves the resolution.
    blocks = [
        _separable(inputs, outputs, stride=2 if outputs > inputs > MOBILENET_WIDTHS[0] else 1)
        for inputs, outputs in pairwise(MOBILENET_WIDTHS)
    ]
    return _sequence(
        conv1=nn.Conv2d(3, MOBILENET_WIDTHS[0], 3, padding=1, bias=False),
        bn1=nn.BatchNorm2d(MOBILENET_WIDTHS[0]),
        relu=nn.ReLU(inplace=True),
        layers=nn.Sequential(*blocks),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
    )


def _separable(inputs: int, outputs: int, stride: int) -> nn.Module:
    return _sequence(
        conv1=nn.Conv2d(inputs, inputs, 3, stride, padding=1, groups=inputs, bias=False),
        bn1=nn.BatchNorm2d(inputs),
        relu1=nn.ReLU(inplace=True),
        conv2=nn.Conv2d(inputs, outputs, 1, bias=False),
        bn2=nn.BatchNorm2d(outputs),
        relu2=nn.ReLU(inplace=True),
    )


def resnet(blocks: list[int]) -> nn.Module:
    network = ResNet(BasicBlock, blocks)
    network.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
    network.maxpool = network.fc = nn.Identity()
    return network


class WideBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, stride, padding=1)
        self.shortcut = nn.Sequential()
        if stride != 1 or inputs != outputs:
            self.shortcut.append(nn.Conv2d(inputs, outputs, 1, stride))

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.conv1(relu(self.bn1(maps)))
        return self.conv2(relu(self.bn2(inner))) + self.shortcut(maps)


def wide_resnet() -> nn.Module:
    def stage(inputs: int, outputs: int, stride: int) -> nn.Module:
        rest = [WideBlock(outputs, outputs, 1) for _ in range(3)]
        return nn.Sequential(WideBlock(inputs, outputs, stride), *rest)

    return _sequence(
        conv1=nn.Conv2d(3, 16, 3, padding=1),
        layer1=stage(16, 160, 1),
        layer2=stage(160, 320, 2),
        layer3=stage(320, 640, 2),
        bn1=nn.BatchNorm2d(640),
        relu=nn.ReLU(inplace=True),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
    )


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "spta-mobilenet": mobilenet,
    "spta-resnet10": partial(resnet, [1, 1, 1, 1]),
    "spta-resnet12": partial(resnet, [2, 1, 1, 1]),
    "spta-resnet18": partial(resnet, [2, 2, 2, 2]),
    "spta-wrn28-10": wide_resnet,
}


def create(name: str) -> nn.Module:
    network = NETWORKS[name]()
    # PyTorch's default start shrinks the signal at each layer, until random weights give zeros in FP16.
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return network

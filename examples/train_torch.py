"""Trains a small convolutional network to tell the direction of stripes in noisy images.

It is an ordinary PyTorch script that knows nothing of berth. It draws its own images, and runs on a
GPU if there is one and on the CPU otherwise.

    berth sweep --gpu-mem auto batch-size=64,256 seed=0,1,2 -- python examples/train_torch.py
"""

import argparse
import math

import torch
from torch import nn

SIDE = 96  # of an image, in pixels
DIRECTIONS = 10
NOISE = 2.0  # against stripes of amplitude 1
VALIDATION_IMAGES = 200
REPORTS = 5


def draw_batch(size: int, generator: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Return images of stripes with random widths and offsets, and the direction of each."""
    random = {"generator": generator, "device": generator.device}
    labels = torch.randint(DIRECTIONS, (size,), **random)
    angle = labels.view(size, 1, 1, 1) * (math.pi / DIRECTIONS)
    frequency = 0.5 + torch.rand(size, 1, 1, 1, **random)
    phase = 2 * math.pi * torch.rand(size, 1, 1, 1, **random)
    pixels = torch.arange(SIDE, device=generator.device)
    across = pixels.view(1, SIDE) * angle.cos() + pixels.view(SIDE, 1) * angle.sin()
    stripes = torch.sin(frequency * across + phase)
    return stripes + NOISE * torch.randn(stripes.shape, **random), labels


def build_model() -> nn.Module:
    def block(inputs: int, outputs: int, stride: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

    return nn.Sequential(
        block(1, 32, stride=1),
        block(32, 32, stride=2),
        block(32, 64, stride=2),
        block(64, 64, stride=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, DIRECTIONS),
    )


@torch.no_grad()
def validate(
    model: nn.Module, images: torch.Tensor, labels: torch.Tensor, batch_size: int
) -> tuple[float, float]:
    """Return the loss and the accuracy."""
    model.eval()
    scores = torch.cat([model(batch) for batch in images.split(batch_size)])
    model.train()
    loss = nn.functional.cross_entropy(scores, labels)
    return loss.item(), (scores.argmax(dim=1) == labels).float().mean().item()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch-size", type=positive, default=64)
    parser.add_argument("--lr", type=float, default=0.003)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=positive, default=200)
    args = parser.parse_args()

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    print(f"Training on {device}")
    torch.manual_seed(args.seed)
    model = build_model().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    # Every run is judged on the same images, whatever its seed.
    generator = torch.Generator(device).manual_seed(2**32 - 1)
    validation = draw_batch(VALIDATION_IMAGES, generator)
    generator.manual_seed(args.seed)

    for step in range(1, args.steps + 1):
        images, labels = draw_batch(args.batch_size, generator)
        loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % math.ceil(args.steps / REPORTS) == 0 or step == args.steps:
            val_loss, val_acc = validate(model, *validation, args.batch_size)
            print(
                f"step={step} loss={loss.item():.4f} val_loss={val_loss:.4f} val_acc={val_acc:.3f}"
            )


if __name__ == "__main__":
    main()

"""Draws the README's bar charts as SVG, if BERTH_CHARTS names a folder for them."""

import os
from html import escape
from pathlib import Path

WIDTH, LABELS, ROW, TOP = 680, 250, 26, 40


def draw(name, title, seconds):
    """Draw a bar for each entry of `seconds`, in colour if its label begins with "berth"."""
    if not (folder := os.environ.get("BERTH_CHARTS")):
        return
    height = TOP + ROW * len(seconds) + 10
    scale = (WIDTH - LABELS - 70) / max(seconds.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="10" y="22" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (label, value) in enumerate(seconds.items()):
        y, length = TOP + ROW * row, round(value * scale)
        colour = "#1f77b4" if label.startswith("berth") else "#aaa"
        parts += [
            f'<text x="{LABELS - 8}" y="{y + 14}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length}" height="19" fill="{colour}"/>',
            f'<text x="{LABELS + length + 6}" y="{y + 14}">{value:.3g} s</text>',
        ]
    (Path(folder) / f"{name}.svg").write_text("\n".join([*parts, "</svg>"]) + "\n")

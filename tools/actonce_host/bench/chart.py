"""The figures that have a baseline, as an SVG of paired bars."""

from html import escape

from actonce_host.bench.figures import Figure


def number(value: float) -> str:
    if abs(value) >= 1e6:
        return f"{value / 1e6:.1f} million"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def draw(figures: list[Figure]) -> str:
    parts, y = [], 10
    for figure in figures:
        if figure.baseline is None:
            continue
        better = "more" if figure.more_is_better else "less"
        parts.append(_text(12, y + 16, f"{figure.title} ({better} is better)", "bold"))
        y += 24
        for name, value, colour in (
            ("actonce", figure.value, "#0b6e4f"),
            ("baseline", figure.baseline, "#9aa0a6"),
        ):
            width = max(1, round(400 * value / max(figure.value, figure.baseline)))
            parts.append(_text(12, y + 13, name))
            parts.append(f'<rect x="84" y="{y}" width="{width}" height="16" fill="{colour}"/>')
            parts.append(_text(90 + width, y + 13, f"{number(value)} {figure.unit}"))
            y += 20
        y += 10
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="{y}" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _text(x: int, y: int, text: str, weight: str = "normal") -> str:
    return f'<text x="{x}" y="{y}" font-weight="{weight}">{escape(text.strip())}</text>'

"""A bar chart as SVG, on its own background so that it reads on a light or a dark page."""

from html import escape

_LEFT, _SCALE, _ROW = 250, 4.6, 21


def bars(title, groups):
    """`groups` maps a name to its bars' labels and percentages. Each one's last bar stands out."""
    parts, y = [_text(20, 30, title, 'font-weight="600" font-size="15"')], 48
    for name, values in groups.items():
        parts.append(_text(20, y + 13, name, 'font-weight="600"'))
        for number, (label, value) in enumerate(values.items(), 1):
            colour, width = "#2563eb" if number == len(values) else "#b6c2d1", value * _SCALE
            parts += [
                _text(_LEFT - 8, y + 13, label, 'text-anchor="end"'),
                f'<rect x="{_LEFT}" y="{y}" width="{width:.0f}" height="17" fill="{colour}"/>',
                _text(round(_LEFT + width + 6), y + 13, f"{value:.1f}"),
            ]
            y += _ROW
        y += 14
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{y}" viewBox="0 0 720 {y}"'
        ' font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">'
    )
    return "\n".join([head, f'<rect width="720" height="{y}" fill="#fff"/>', *parts, "</svg>\n"])


def _text(x, y, text, style=""):
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'

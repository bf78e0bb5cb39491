"""The pictures of the semantics pages, as SVG drawn from the oracles."""

from collections.abc import Iterator

from foldspec.authoring import registry
from foldspec.spec.buckets.declaration import radii
from foldspec.spec.buckets.examples import REAL_COMPLEX
from foldspec.spec.head.clauses import exclusions

_GREY, _GREEN = "#e4e4e4", "#c6e9c6"


def _svg(width: int, height: int, parts: list[str]) -> str:
    frame = f'width="{width}" height="{height}"'
    style = 'font-family="sans-serif" font-size="12" text-anchor="middle"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {style}>'
    return "\n".join([start, f'<rect {frame} fill="white"/>', *parts, "</svg>", ""])


def _text(x: float, y: float, text: object, extra: str = "") -> str:
    return f'<text x="{x:g}" y="{y + 4:g}"{extra}>{text}</text>'


def _box(x: float, y: float, width: int, height: int, fill: str, text: object) -> str:
    rectangle = f'<rect x="{x:g}" y="{y:g}" width="{width}" height="{height}" fill="{fill}" stroke="white"/>'
    return rectangle + _text(x + width / 2, y + height / 2, text)


def _offset_colour(offset: int, radius: int) -> str:
    if offset == 0:
        return "#fff6bf"
    return f"hsl({210 if offset < 0 else 15},80%,{90 - 22 * abs(offset) // radius}%)"


def bucket_maps() -> str:
    case, cell, parts = REAL_COMPLEX, 19, list[str]()
    indices = registry.exercise_of(case).oracle.exact(case)["indices"][0]
    (r, c), chains = radii(case), ["ABCDE"[chain] for chain in case["asym_id"][0]]
    side = cell * len(chains)
    for column, (title, radius) in enumerate((("residue", r), ("token", r), ("symmetry", c))):
        left, top = 28 + column * (side + 34), 52
        heading = f"{title} bucket, radius {radius}, sentinel {2 * radius + 1}"
        parts.append(_text(left + side / 2, 16, heading, ' font-weight="bold"'))
        for i, chain in enumerate(chains):
            parts += [_text(left + (i + 0.5) * cell, top - 11, chain), _text(left - 11, top + (i + 0.5) * cell, chain)]
            boxes = []
            for j, index in enumerate(indices[i, :, column].tolist()):
                fill = _GREY if index == 2 * radius + 1 else _offset_colour(index - radius, radius)
                boxes.append(_box(left + j * cell, top + i * cell, cell, cell, fill, index))
            parts.append("".join(boxes))
    legend = (
        "Rows are i, columns j, letters chains. Grey: sentinel. Blue: negative offset. Yellow: zero. Red: positive."
    )
    return _svg(3 * (side + 34) + 6, side + 86, [*parts, _text(1.5 * (side + 34), side + 70, legend)])


def causal_alignment() -> str:
    case, step, left = registry.spec("masked_lm_head_loss").examples["causal-targets"], 158, 96
    length = case.sizes["L"]

    def column(t: int) -> Iterator[str]:
        x, reasons = left + t * step, [reason for _, positions, reason in exclusions(case) if positions[0, t]]
        middle = x + (step - 6) / 2
        yield _box(x, 14, step - 6, 26, "#d6e6f7", f"logits[{t}]")
        if t:
            style = 'stroke="#999" stroke-dasharray="4"' if reasons else 'stroke="#207020" stroke-width="2"'
            yield f'<path d="M{middle - step:g} 41 L{middle:g} 96" {style} marker-end="url(#tip)"/>'
        yield _box(x, 100, step - 6, 26, _GREY if reasons else _GREEN, f"labels[{t}]")
        for row, name in enumerate(("token_mask", "selected")):
            yield _text(middle, 142 + 22 * row, case[name][0, t])
        yield _text(middle, 186, "0" if reasons else f"scored by logits[{t - 1}]", ' font-weight="bold"')
        yield _text(middle, 204, reasons[0] if reasons else "", ' font-size="11"')

    tip = (
        '<marker id="tip" markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="10" refX="8" refY="5" '
        'orient="auto"><path d="M0 0 L10 5 L0 10z" fill="#555"/></marker>'
    )
    rows = {"predictor": 27, "target": 113, "token_mask": 142, "selected": 164, "token_loss": 186}
    names = [_text(left - 10, y, name, ' text-anchor="end"') for name, y in rows.items()]
    return _svg(left + length * step + 6, 222, [tip, *names, *(part for t in range(length) for part in column(t))])

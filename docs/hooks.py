"""MkDocs hooks. Diagrams are drawn as the site is built, so its pages fetch no outside script."""

from base64 import b64encode

import mermaidx

NATURAL_SIZE = {kind: {"useMaxWidth": False} for kind in ("flowchart", "state")}


def draw(source, *_, **__):
    svg = b64encode(mermaidx.render(source, config=NATURAL_SIZE).svg().encode()).decode()
    return f'<p><img class="diagram" alt="A diagram" src="data:image/svg+xml;base64,{svg}"></p>'


def on_config(config):
    fence = {"name": "mermaid", "class": "diagram", "format": draw}
    config.mdx_configs["pymdownx.superfences"] = {"custom_fences": [fence]}

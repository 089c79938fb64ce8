site_name: comity
site_description: A multi-agent system on Ray in which one seed gives one history
site_dir: build/site
# Plain file names let the built site be opened without a server.
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

theme:
  name: material
  font: false
  palette: { primary: blue grey }
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [stylesheets/extra.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          # The package is found where it is installed, since its folder may have any name.
          options:
            docstring_section_style: list
            extensions: [griffe_sphinx]  # reads the `#:` comments of fields
            filters: ["!^_", "!^model_"]  # the latter are pydantic's
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial:
      - tutorial/first-run.md
      - tutorial/first-agents.md
      - tutorial/auction.md
      - tutorial/hunting.md
  - gallery.md
  - How-to guides:
      - how-to/agents.md
      - how-to/conversations.md
      - how-to/environments.md
      - how-to/space.md
      - how-to/services.md
      - how-to/watching.md
      - how-to/calls.md
      - how-to/running.md
      - how-to/testing.md
      - how-to/debugging.md
      - how-to/viewer.md
      - how-to/network.md
      - how-to/invariants.md
      - how-to/hunting.md
      - how-to/patterns.md
      - how-to/studies.md
      - how-to/recovery.md
      - how-to/cluster.md
      - how-to/pettingzoo.md
      - how-to/strategies.md
      - how-to/cvi-hierarchies.md
      - how-to/contributing.md
  - Reference:
      - reference/glossary.md
      - Python:
          - reference/python/model.md
          - reference/python/messages.md
          - reference/python/spaces.md
          - reference/python/running.md
          - reference/python/reading.md
          - reference/python/testing.md
          - reference/python/zoo.md
          - reference/python/shipped.md
      - reference/commands.md
      - reference/trace.md
      - reference/contents.md
      - reference/protocols.md
      - reference/run-folder.md
      - reference/shapes.md
      - reference/studies.md
      - reference/patterns.md
      - reference/acl.md
      - reference/mechanisms.md
      - reference/cvi.md
      - reference/rescue.md
  - Explanation:
      - explanation/time.md
      - explanation/one-history.md
      - explanation/architecture.md
      - explanation/results.md

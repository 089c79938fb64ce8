site_name: comity
site_description: A multi-agent system on Ray in which one seed gives one history
site_dir: build/site
# Plain file names let the built site be opened without a server.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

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

nav:
  - Home: index.md
  - Tutorial:
      - tutorial/auction.md
  - How-to guides:
      - how-to/agents.md
      - how-to/cluster.md
      - how-to/cvi-hierarchies.md
      - how-to/debugging.md
      - how-to/network.md
      - how-to/pettingzoo.md
      - how-to/running.md
      - how-to/studies.md
      - how-to/testing.md
      - how-to/viewer.md
  - Reference:
      - reference/acl.md
      - reference/cvi.md
      - reference/mechanisms.md
      - reference/patterns.md
      - reference/protocols.md
      - reference/python.md
      - reference/trace.md
  - Explanation:
      - explanation/architecture.md
      - explanation/performance.md
      - explanation/results.md

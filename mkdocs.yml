# scripts/docs builds this site.
site_name: tractate
site_description: A workbench for tractable probabilistic models, with exact answers and evidence
site_dir: build/site

theme:
  name: material
  font: false # The site makes no requests to other hosts for fonts.
  icon:
    logo: material/graph-outline
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Switch to light mode }
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - search.highlight
    - toc.follow
extra_css: [assets/site.css]

hooks: [scripts/docs_hooks.py]
watch: [python/tractate, README.md, CONTRIBUTING.md, CHANGELOG.md]
plugins:
  - search:
      # With the default boost, one word in a heading outranks all the words in a text.
      fields: { title: { boost: 2.0 } }
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_section_style: table
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            line_length: 80
            show_signature_annotations: true
            signature_crossrefs: true
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            show_symbol_type_toc: true
            heading_level: 3

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # These are GitHub's anchors, so that a link works both there and in the site.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

# A strict build fails on each of these warnings.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  /Doxyfile
  *.dox
not_in_nav: |
  /readme.md
  /source/

nav:
  - Start:
      - Overview: index.md
      - install.md
      - tutorials.md
      - python.md
      - commands.md
  - Guide:
      - tables.md
      - training.md
      - queries.md
      - trained-queries.md
      - properties.md
      - language.md
      - formats.md
      - numbers.md
      - compression.md
      - gpu.md
      - cluster.md
  - Research:
      - constraints.md
      - generation.md
      - generating.md
      - separations.md
      - argmax.md
      - certificates.md
      - experiments.md
      - bibliography.md
  - Notebooks:
      - notebooks/README.md
      - notebooks/real-table.ipynb
      - notebooks/verify-query.ipynb
      - notebooks/verify-classifier.ipynb
      - notebooks/squared-circuits.ipynb
      - notebooks/output-layer.ipynb
      - notebooks/separation.ipynb
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/cpp.md
      - reference/output.md
      - reference/language.md
      - reference/properties.md
      - reference/tables.md
      - reference/training.md
      - reference/formats.md
      - reference/importers.md
      - reference/precision.md
      - reference/enclosures.md
      - reference/bounds.md
      - reference/limits.md
      - reference/research-limits.md
      - reference/research-formats.md
      - reference/research-methods.md
      - benchmarks.md
  - Development:
      - architecture.md
      - testing.md
      - contributing.md
      - changelog.md

site_name: cascadekit
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Getting started: index.md
  - Cascades:
      - tables.md
      - composing.md
      - own-targets.md
      - feeding.md
      - metrics.md
      - intervals.md
      - explaining.md
      - saving.md
      - export.md
      - integrations.md
  - Stages:
      - published-model.md
      - learners.md
      - trees.md
      - gaussian-process.md
  - Research:
      - search.md
      - research.md
  - Formulations:
      - tutorial.md
      - release.md
      - release-prediction.md
      - design.md
  - Plugins:
      - plugins.md
      - plugin-packages.md
  - Reference:
      - command-line.md
      - api.md
      - api-stages.md
      - api-formulations.md
      - api-plugins.md
      - packages-api.md
      - architecture.md
      - figures.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths:
            - registry
            - core
            - plugins
            - plugins/cascadekit-classic/src
            - plugins/cascadekit-cocluster/src
            - plugins/cascadekit-imaging/src
            - plugins/cascadekit-molecules/src
            - plugins/cascadekit-onnx/src
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            extensions: [docs/tools/signatures.py]
exclude_docs: |
  *.py
  __pycache__/

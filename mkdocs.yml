site_name: clusterbcs
site_description: Bayesian compressive sensing for clustered signals
theme:
  font: false
nav:
  - Start: index.md
  - Choosing a method: choosing.md
  - Uses:
      - Range-Doppler imaging: radar.md
      - Imaging from positions: sar.md
      - Direction finding: direction-finding.md
      - Telemetry: telemetry.md
      - scikit-learn: scikit-learn.md
      - Coming from MATLAB: matlab.md
  - Methods:
      - The default: auto.md
      - Channels, values and noise: richer.md
      - The Gibbs sampler: gibbs.md
      - Sparse Bayesian learning: sbl.md
      - Baselines: baselines.md
  - Measurements:
      - Performance: performance.md
      - The default on many operators: survey.md
      - Comparing methods: comparing.md
      - Wu et al.'s figures: reproduction.md
  - Reference:
      - Command line: command-line.md
      - Files: files.md
      - API: api.md
      - Architecture: architecture.md
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # Signatures carry the types, so most docstrings leave them out.
            docstring_options: { warn_missing_types: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
validation:
  anchors: warn
  omitted_files: warn

site_name: rl-tuner
site_dir: build/site
use_directory_urls: false  # so that the built site also opens from disk
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from a CDN
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - How to:
      - how-to/write-a-study.md
      - how-to/invalid-combinations.md
      - how-to/ppo.md
      - how-to/own-objective.md
      - how-to/own-environment.md
      - how-to/action-masks.md
      - how-to/simulators.md
      - how-to/own-network.md
      - how-to/own-script.md
      - how-to/own-algorithm.md
      - how-to/python.md
      - how-to/monitor.md
      - how-to/steer.md
      - how-to/ui.md
      - how-to/resume.md
      - how-to/troubleshoot.md
      - how-to/report.md
      - how-to/ablate.md
      - how-to/figures.md
      - how-to/policies.md
      - how-to/import.md
      - how-to/export.md
      - how-to/cluster.md
      - how-to/slurm.md
      - how-to/kubernetes.md
      - how-to/docker.md
      - how-to/share.md
  - Reference:
      - reference/commands.md
      - reference/study-file.md
      - reference/params.md
      - reference/environments.md
      - reference/python.md
      - reference/json.md
      - reference/folder.md
  - Background:
      - method.md
      - architecture.md
      - measurements.md
      - limits.md

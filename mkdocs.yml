site_name: labeljury
strict: true
use_directory_urls: false
site_dir: build/manual
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Walk-throughs:
      - walkthroughs/mturk.md
      - walkthroughs/judges.md
      - walkthroughs/raters.md
  - Guides:
      - files.md
      - exports.md
      - decisions.md
      - live.md
      - features.md
      - scale.md
      - adopting.md
  - Kinds of votes:
      - kinds/README.md
      - kinds/soft.md
      - kinds/ordinal.md
      - kinds/multi.md
      - kinds/sequence.md
      - kinds/ranking.md
  - Models:
      - choosing.md
      - models/README.md
      - models/auto.md
      - models/simple.md
      - models/dawid-skene.md
      - models/glad.md
      - models/gvlc.md
      - models/ebcc.md
      - models/bwa.md
      - models/mace.md
  - Look-up:
      - reference.md
      - limits.md
      - benchmarks.md
      - architecture.md

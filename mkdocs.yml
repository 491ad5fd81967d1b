# Build with `mkdocs build --strict`, from this directory.
site_name: metricframe
site_description: Learn a Mahalanobis distance from imperfect labels.
# Pages are plain files, so that the built site can be read from disk.
use_directory_urls: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  icon:
    logo: material/vector-ellipse
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - navigation.tabs.sticky
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [assets/style.css]

markdown_extensions:
  - admonition
  - attr_list
  - toc:
      permalink: true
      toc_depth: 3
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
      dedent_subsections: true
  - pymdownx.arithmatex:
      generic: true
  - metricframe_docs.mathml
  - metricframe_docs.followable

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            # A component's page shows its settings and its source, not each method.
            members: false

nav:
  - Home: index.md
  - Guide:
      - guide/first-steps.md
      - guide/tables.md
      - guide/text.md
      - guide/outputs.md
      - guide/noisy-labels.md
      - guide/pairs.md
      - guide/linkage.md
      - guide/command-line.md
      - guide/report.md
      - guide/validation.md
      - guide/default-fit.md
      - guide/evaluating.md
      - guide/embeddings.md
      - guide/large-data.md
      - guide/components.md
      - guide/cross-checking.md
      - guide/writing-a-plugin.md
      - guide/search.md
      - guide/serving.md
      - guide/from-metric-learn.md
  - Methods:
      - Features:
          - features/columns.md
          - features/encoders.md
          - features/linear.md
          - features/curves.md
          - features/splines.md
          - features/kernel.md
      - Losses:
          - losses/lmnn.md
          - losses/nca.md
          - losses/likelihood.md
          - losses/mlkr.md
          - losses/isotropic.md
          - losses/marginal_likelihood.md
          - losses/itml.md
          - losses/ldml.md
          - losses/kissme.md
          - losses/mahal.md
          - losses/infonce.md
          - losses/ranking.md
          - losses/lda.md
          - losses/lfda.md
          - losses/rca.md
          - losses/covariance.md
          - losses/mmc.md
          - losses/sdml.md
          - losses/lsml.md
          - losses/scml.md
      - Regularizers:
          - regularizers/frobenius.md
          - regularizers/trace.md
          - regularizers/fantope.md
          - regularizers/capped.md
          - regularizers/gmd.md
          - regularizers/l1.md
          - regularizers/l21.md
      - Solvers:
          - solvers/direct.md
          - solvers/lbfgs.md
          - solvers/adam.md
          - solvers/basis.md
          - solvers/proximal.md
          - solvers/em.md
          - solvers/subgradient.md
          - solvers/cvxpy.md
      - Predictors:
          - predictors/gaussian_process.md
      - Selectors:
          - selectors/kfold.md
          - selectors/loo.md
          - selectors/holdout.md
          - selectors/bayes.md
      - Scores:
          - scores/brier.md
          - scores/trust.md
          - scores/accuracy.md
          - scores/map.md
          - scores/purity.md
          - scores/stability.md
          - scores/auc.md
          - scores/eer.md
          - scores/mrr.md
      - Verification:
          - verification/thresholds.md
          - verification/pair-trust.md
  - Results:
      - performance.md
      - beside-metric-learn.md
      - experiments.md
      - errata.md
  - Reference:
      - reference/api.md
      - reference/plugin-api.md
      - reference/tables.md
      - reference/model-file.md
      - reference/limits.md
      - architecture.md
      - changelog.md

title: How TileLang decides
author: the tilemodel project
copyright: ""
only_build_toc_files: true
exclude_patterns: [".*", _build, build, dist, node_modules, tests, tilemodel, README.md]

# The site shows the outputs stored in the notebooks. nbval proves that they are current; a build cache would not.
execute:
  execute_notebooks: "off"

latex:
  use_jupyterbook_latex: false

html:
  favicon: book/_static/favicon.svg

sphinx:
  recursive_update: true
  local_extensions:
    book.tools.extension: .
  config:
    templates_path: [book/tools/templates]
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_show_copyright: false
    html_context: {default_mode: auto}
    html_theme_options:
      navbar_persistent: []   # the sidebar has a search box already
      use_fullscreen_button: false
      footer_content_items: [extra-footer.html]
      extra_footer: An independent account of TileLang 0.1.15, checked against the compiler itself.
    mathjax_path: vendor/mathjax/tex-svg-full.js
    mathjax3_config:
      options: {enableMenu: false}   # its entries load further files, some from other hosts
    myst_heading_anchors: 3
    nb_ipywidgets_js: {}
    nb_render_markdown_format: myst
    nb_mime_priority_overrides:
      - [html, application/vnd.jupyter.widget-view+json, null]

"""The Markdown extensions that mkdocs.yml names. They need the `docs` extra."""

"""Where the product's own files are."""

from pathlib import Path


def app_folder() -> Path:
    """Where `app.py`, `pages/` and `dags/` are: inside an installed wheel, else in the checkout."""
    package = Path(__file__).parents[1]
    return package / "_app" if (package / "_app").is_dir() else package.parents[1]

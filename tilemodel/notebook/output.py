"""One cell output in several forms, of which each front end takes the one that it can show."""

from typing import Any

from IPython.display import display

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def publish(forms: dict[str, str], widget: Any = None) -> None:
    """Display `forms`, by media type. A running JupyterLab prefers the widget; nbval and the site ignore it."""
    view = {WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}} if widget else {}
    display(forms | view, raw=True)  # type: ignore[no-untyped-call]

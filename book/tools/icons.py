"""Cut the theme's icon script, which holds all 1.4 MB of Font Awesome, down to the icons that the site names."""

import re
from pathlib import Path

# name: [width, height, [other names], code point, outline]
_ICON = re.compile(r'(?<=[{,])"?([\w-]+)"?:\[\d+,\d+,\[([^]]*)\],"\w+","[^"]*"\],?')


def drop_unused(site: Path) -> None:
    script = site / "_static/scripts/fontawesome.js"
    users = (path for pattern in ("*.html", "*.js") for path in site.rglob(pattern) if path != script)
    used = {name for path in users for name in re.findall(r"\bfa-([\w-]+)", path.read_text(encoding="utf-8"))}

    def if_used(icon: re.Match[str]) -> str:
        return "" if used.isdisjoint([icon[1], *re.findall(r"[\w-]+", icon[2])]) else icon[0]

    script.write_text(_ICON.sub(if_used, script.read_text(encoding="utf-8")), encoding="utf-8")

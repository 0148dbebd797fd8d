"""A call into TileLang: its arguments must bind as the real function's do, and mean something to the model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tilemodel.frontend.failures import Unknown, invoke
from tilemodel.frontend.python.attributes import ATTRIBUTES, get_attribute
from tilemodel.frontend.python.values import known
from tilemodel.frontend.releases import Signature

NOT_MODELLED = frozenset(
    {"elem_offset", "align", "offset_factor", "buffer_type", "axis_separators", "eager_jit", "round"}
)
# The keys of `annotations=` that the passes follow, or that say the same as a keyword.
_ANNOTATIONS = """
coalesced_width disable_tma eviction_policy prefer_instruction force_cp_async cluster_mask barrier use_tma use_2cta
parallel_loop_layout parallel_prefer_async parallel_async_without_async_commit_wait pragma_unroll_explicit
pragma_unroll_factor batch nan_propagate memory_order enable_fadd2 tl.ws_op_id
"""
_KNOWN_ANNOTATIONS = frozenset(_ANNOTATIONS.split())


@dataclass(slots=True, eq=False)
class Checked:
    """`function` is the model's version of `name`. It gets the required arguments by position."""

    name: str
    signature: Signature
    function: Any

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        names = self.signature.positional
        self.signature.check(self.name, len(args), keywords)
        if keywords or len(args) > len(self.signature.required):
            self._check_modelled(dict(zip(names, args, strict=False)) | keywords)
            args += tuple(keywords.pop(name) for name in names[len(args) :] if name in self.signature.required)
            keywords.pop("span", None)
            if "dtype" not in names and self.signature.keywords[-1:] == ("dtype",) and names:
                keywords.pop("dtype", None)  # TVM's operators take one, and drop it
        return invoke(self.function, args, keywords)

    def _check_modelled(self, given: dict[str, Any]) -> None:
        for name, value in given.items():
            if name in NOT_MODELLED and value:
                raise Unknown(f"{name}= of {self.name} is not modelled")
        annotations = given.get("annotations")
        for key in annotations if isinstance(annotations, dict) else ():
            if known(key) not in _KNOWN_ANNOTATIONS:
                raise Unknown(f"the annotation {key} of {self.name} is not modelled")

    def as_parameter(self, name: str) -> Any:
        """A bare `T.Tensor` is an annotation too."""
        return self.function.as_parameter(name) if hasattr(self.function, "as_parameter") else self

    def __repr__(self) -> str:
        return self.name


ATTRIBUTES[Checked] = {
    "__getitem__": lambda checked: get_attribute(checked.function, "__getitem__"),
    "from_ptr": lambda checked: get_attribute(checked.function, "from_ptr"),
}

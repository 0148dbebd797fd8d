from tilemodel import lower_copy

RENAMED = {
    "arch": "target",
    "src_scope": "src",
    "dst_scope": "dst",
    "src_dtype": "dtype",
    "stages": "num_stages",
    "tilelang": "tilelang_version",
}


def arguments(case):
    named = {RENAMED.get(key, key): value for key, value in case.items() if value is not None}
    if "row_stride" in named:
        named["strides"] = (named.pop("row_stride"), 1)
    configs = {key.removeprefix("tl."): value for key, value in named.pop("pass_configs").items()}
    return named | configs | {"filled": True}  # the recorder's kernel makes its source with T.fill


def predict(case):
    copy = lower_copy(**arguments(case))
    return {key: getattr(copy, key) for key in ("instruction", "launch_threads", "cp_async_bytes")}

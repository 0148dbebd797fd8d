from tilemodel import schedule_ascend_gemm, schedule_ascend_vector


def schedule(case):
    shared = {
        "tile": case["tile"],
        "dtype": case["dtype"],
        "num_stages": case["stages"],
        "tilelang_version": case.get("tilelang", "0.1.15"),
    }
    if case["kernel"] == "vector_add":
        return schedule_ascend_vector(**shared, op=case.get("op", "add"), strided=case["strided"])
    operands = case["kernel"].removeprefix("gemm_")
    return schedule_ascend_gemm(
        **shared, operands=operands, epilogue=case["epilogue"], persistent=case.get("persistent", False)
    )


def describe(answer):
    if answer.status != "ok":
        return {"status": answer.status}
    return {
        "status": "ok",
        "tasks": {task.name: [task.latency_cycles, task.ii_cycles] for task in answer.tasks},
        "loop_ii": answer.ii_cycles,
        "buffer_bytes": {buffer.name: buffer.version_bytes for buffer in answer.buffers},
        "sub_k": answer.sub_k,
    }


def predict(case):
    return describe(schedule(case))

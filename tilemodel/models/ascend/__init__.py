"""What bounds a loop on an Ascend 950: the costs of its tasks, the compiler's conditions, and the least II."""

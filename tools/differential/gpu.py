"""A small GPU, as options that follow those of the simulator's command.

That command supplies the caches, the DRAM and the interconnect, which `check` does not examine and
which are not mutated.
"""

MUTABLE, FIXED, RESET = "gpgpusim.config", "fixed.config", "reset.config"
# In order. The simulator first gets its defaults back, so that a deleted line has its real effect.
FOR_SIMULATOR = (RESET, FIXED, MUTABLE)
FOR_CHECK = (MUTABLE, FIXED)

_FIXED = {
    "-gpgpu_kernel_launch_latency": "0",
    "-gpgpu_cache:dl1": "S:4:128:64,L:T:m:L:L,A:512:8,16:0,32",
    "-gpgpu_n_sub_partition_per_mchannel": "2",
    "-gpgpu_tensor_core_avail": "1",
    "-gpgpu_num_tensor_core_units": "4",
}
_LATENCY = "-trace_opcode_latency_initiation_"
# Each option's value, and the simulator's default.
OPTIONS = {
    "-gpgpu_n_clusters": ("2", "10"),
    "-gpgpu_n_cores_per_cluster": ("1", "3"),
    "-gpgpu_n_mem": ("8", "8"),
    "-gpgpu_memory_partition_indexing": ("2", "0"),
    "-gpgpu_shader_core_pipeline": ("2048:32", "1024:32"),
    "-gpgpu_shader_registers": ("65536", "8192"),
    "-gpgpu_shader_cta": ("32", "32"),
    "-gpgpu_shmem_size": ("98304", "16384"),
    "-gpgpu_adaptive_cache_config": ("1", "0"),
    "-gpgpu_shmem_option": ("0,32,64,96", "0"),
    "-gpgpu_unified_l1d_size": ("128", "0"),
    "-gpgpu_ignore_resources_limitation": ("0", "0"),
    "-gpgpu_concurrent_kernel_sm": ("0", "0"),
    "-gpgpu_max_concurrent_kernel": ("8", "32"),
    "-gpgpu_perfect_inst_const_cache": ("1", "0"),
    "-gpgpu_sub_core_model": ("1", "0"),
    "-gpgpu_num_sched_per_core": ("4", "1"),
    "-gpgpu_pipeline_widths": ("4,4,4,4,4,4,4,4,4,4,8,4,4", "1,1,1,1,1,1,1,1,1,1,1,1,1"),
    "-gpgpu_num_int_units": ("4", "0"),
    "-gpgpu_num_sp_units": ("4", "1"),
    "-gpgpu_num_dp_units": ("4", "0"),
    "-gpgpu_num_sfu_units": ("4", "1"),
    "-ptx_opcode_latency_int": ("4,8,4,4,20,8", "1,1,19,25,145,32"),
    "-ptx_opcode_latency_fp": ("4,8,4,4,20", "1,1,1,1,30"),
    "-ptx_opcode_latency_dp": ("8,16,8,8,20", "8,8,8,8,335"),
    "-ptx_opcode_latency_sfu": ("20", "8"),
    f"{_LATENCY}int": ("4,2", "4,1"),
    f"{_LATENCY}sp": ("4,2", "4,1"),
    f"{_LATENCY}dp": ("8,4", "4,1"),
    f"{_LATENCY}sfu": ("20,8", "4,1"),
    "-specialized_unit_1": ("1,4,4,4,4,BRANCH", "0,4,4,4,4,BRA"),
    "-specialized_unit_2": ("1,4,20,4,4,TEXTURE", "0,4,4,4,4,BRA"),
    "-specialized_unit_3": ("1,4,8,4,4,TENSOR", "0,4,4,4,4,BRA"),
    "-specialized_unit_4": ("1,4,4,4,4,UNIFORM", "0,4,4,4,4,BRA"),
    f"{_LATENCY}spec_op_1": ("4,4", "4,4"),
    f"{_LATENCY}spec_op_2": ("20,4", "4,4"),
    f"{_LATENCY}spec_op_3": ("8,4", "4,4"),
    f"{_LATENCY}spec_op_4": ("4,2", "4,4"),
}


def files():
    """Return the content of the three configuration files, by name."""
    return {
        MUTABLE: b"# A small GPU\n" + _lines({name: pair[0] for name, pair in OPTIONS.items()}),
        FIXED: _lines(_FIXED),
        RESET: _lines({name: pair[1] for name, pair in OPTIONS.items()}),
    }


def _lines(options):
    return "".join(f"{name} {value}\n" for name, value in options.items()).encode()

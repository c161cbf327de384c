"""`smoke` from end to end, against a stand-in for the simulator."""

import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.traces import (
    MEMCPY,
    POST_EXIT_WARP,
    VALID,
    VALID_WARP,
    folder,
    kernel,
    snapshot,
)
from tracefix import api
from tracefix.errors import TracefixError
from tracefix.smoke.parts import EmptyKernel

RARE_LINE = "0010 ffffffff 1 R2 DADD 2 R4 R6 0"
RARE_WARP = [VALID_WARP[0], RARE_LINE, *VALID_WARP[1:]]
EVERY_RULE = [rule.name for rule in api.rules()]


def with_warp(warp, **values):
    """A kernel that has this warp in its third thread block."""
    return kernel([[VALID_WARP] * 2] * 2 + [[VALID_WARP, warp], [VALID_WARP] * 2], **values)


@pytest.fixture(autouse=True)
def no_core_files():
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_CORE, limits)


@pytest.fixture
def traces(tmp_path):
    return folder(tmp_path / "traces", VALID, with_warp(RARE_WARP, number=2), VALID)


@pytest.fixture
def run(cli):
    def as_json(path, command, *flags, status):
        result = cli("smoke", path, "--format", "json", *flags, "--", *command, status=status)
        return json.loads(result.stdout)

    return as_json


@pytest.fixture
def children(tmp_path, monkeypatch):
    """The ids of the children that the stand-in has left behind."""
    record = tmp_path / "children"
    record.touch()
    monkeypatch.setenv("STAND_IN_CHILDREN", str(record))
    return lambda: list(map(int, record.read_text().split()))


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_valid_folder_passes_and_nothing_is_left(cli, traces, stand_in, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    before = snapshot(tmp_path, backups=True)
    output = cli("smoke", "--", *stand_in(), status=0).stdout
    assert output.startswith("traces: ok. The sample has 4 parts for 3 kernels: 4 passed.\n")
    assert "deadlock that depends on timing" in output
    assert snapshot(tmp_path, backups=True) == before
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_known_failure_names_the_original_place_the_rule_and_the_fix(run, tmp_path, stand_in):
    text = with_warp(POST_EXIT_WARP, number=2)
    path = folder(tmp_path / "t", VALID, text, suffix=".traceg.xz")
    result = run(path, stand_in("active-after-exit=00000001 0 EXIT"), status=1)
    assert (result["ok"], result["cause"]) == (False, "trace")
    assert (result["kernel"], result["block"]) == ("kernel-2.traceg.xz", [2, 0, 0])
    assert "Assertion `active.any() == false' failed" in result["failure"]
    (finding,) = result["findings"]
    assert (finding["rule"], finding["block"]) == ("post-exit", [2, 0, 0])
    assert finding["fix"].startswith("tracefix repair")
    assert b"EXIT" in text.splitlines()[finding["line"] - 1]


def test_an_unknown_failure_is_shrunk_to_its_instruction(run, traces, stand_in, tmp_path):
    command = stand_in("undefined-instruction=DADD")
    result = run(traces, command, "--keep", tmp_path / "kept", status=1)
    assert (result["kernel"], result["block"]) == ("kernel-2.traceg", [2, 0, 0])
    assert (result["instruction"], result["findings"]) == (RARE_LINE, [])
    original = (traces / "kernel-2.traceg").read_text().splitlines()
    assert original[result["line"] - 1].strip() == RARE_LINE
    assert "DADD" in result["explanation"]

    kept = (tmp_path / "kept/kernel-2.traceg").read_text().splitlines()
    assert [line.strip() for line in kept if line[:1] == "0" and "EXIT" not in line] == [RARE_LINE]
    assert "undefined instruction" in (tmp_path / "kept/simulator.log").read_text()
    assert api.check(tmp_path / "kept").ok


def test_a_failure_that_needs_two_instructions_keeps_both(traces, stand_in, tmp_path):
    both = f"{RARE_LINE} \n{VALID_WARP[1]}"
    part = api.smoke(traces, stand_in(f"crash={both}"), keep=tmp_path / "kept").parts[0]
    assert part.instruction == VALID_WARP[1]
    assert "1 other instruction" in part.explanation
    assert both in (tmp_path / "kept/kernel-2.traceg").read_text()


def test_a_failure_of_the_header_blames_no_instruction(traces, stand_in):
    part = api.smoke(traces, stand_in("crash=block dim = (64")).parts[0]
    assert (part.status, part.instruction, part.cause) == ("failed", None, "unknown")
    assert "Segmentation fault" in part.failure
    assert "header" in part.explanation


def test_one_failure_hides_no_other_even_without_rules(cli, tmp_path, stand_in):
    path = folder(tmp_path / "t", with_warp(POST_EXIT_WARP), with_warp(RARE_WARP))
    command = stand_in("active-after-exit=00000001 0 EXIT", "crash=DADD")
    flags = ["--ignore", ",".join(EVERY_RULE), "--keep", tmp_path / "kept"]
    output = cli("smoke", path, *flags, "--", *command, status=1).stdout
    assert "failed: kernel-1.traceg, thread block 2,0,0" in output
    assert "failed: kernel-2.traceg, thread block 2,0,0" in output
    assert (tmp_path / "kept/kernel-1.traceg").exists()
    assert (tmp_path / "kept/failure-2/kernel-2.traceg").exists()


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("exit_quietly=DADD", "simulated 0 of 1 kernel"),
        ("miscount=DADD", "simulated 320 thread instructions where the sample has 352"),
        ("concurrent=kernel-3", "simulated 2 of 3 kernels"),
    ],
)
def test_exit_status_0_proves_nothing(run, traces, stand_in, action, said):
    result = run(traces, stand_in(action), status=1)
    assert said in result["failure"]


def test_a_failure_at_the_end_of_the_list_names_the_line(tmp_path, stand_in):
    path = folder(tmp_path / "t", VALID, listing=f"{MEMCPY}kernel-1.traceg\n{MEMCPY}")
    first, *others = api.smoke(path, stand_in("exit_3=128\nEND")).parts
    assert (first.status, first.file, first.line) == ("failed", "kernelslist.g", 3)
    assert {part.status for part in others} == {"passed"}


def test_a_kernel_that_the_simulator_skips_fails(run, tmp_path, stand_in):
    path = folder(tmp_path / "t", VALID, VALID, listing="kernel-1.traceg\n./kernel-2.traceg\n")
    result = run(path, stand_in(), status=1)
    assert (result["kernel"], result["line"], result["cause"]) == ("kernel-2.traceg", 2, "trace")
    assert [finding["rule"] for finding in result["findings"]] == ["bad-list-line"]


def test_damage_that_the_sample_leaves_out_is_not_ok(run, tmp_path, stand_in):
    comments = "".join(f"# {letter}\n" for letter in "abcdefghijk")
    path = folder(tmp_path / "t", VALID, listing=f"{comments}kernel-1.traceg\n")
    result = run(path, stand_in(), status=2)
    assert (result["ok"], result["status"], result["cause"]) == (False, "not tested", "unknown")
    assert "at least 1 irregular place" in result["notices"][0]


def test_a_list_without_kernels_fails(run, tmp_path, stand_in):
    result = run(folder(tmp_path / "t", listing=MEMCPY), stand_in(), status=1)
    assert "no kernel" in result["failure"]


@pytest.mark.parametrize(
    ("action", "status", "cause"),
    [
        ("unknown-option=START", 2, "config"),
        ("exit_quietly=START", 2, "config"),
        ("crash=empty_kernel", 1, "simulator"),
    ],
)
def test_a_broken_command_is_named_as_such(run, traces, stand_in, action, status, cause):
    result = run(traces, stand_in(action), status=status)
    assert [part["kind"] for part in result["parts"]] == ["trivial"]
    assert (result["ok"], result["kernel"]) == (False, None)
    assert result["cause"] == cause
    assert "not in the traces" in result["explanation"]


@pytest.mark.parametrize("program", ["true", "false", "echo"])
def test_a_program_that_is_no_simulator_passes_nothing(run, traces, program):
    result = run(traces, [program], status=2)
    assert (result["ok"], result["cause"]) == (False, "environment")


@pytest.mark.parametrize("action", ["hang", "close_output_and_hang", "flood_for_ever"])
def test_a_run_out_of_time_is_not_tested(run, tmp_path, stand_in, children, action):
    command = stand_in("leave_child=START", f"{action}=START")
    result = run(folder(tmp_path / "t", VALID), command, "--time-limit", 0.5, status=2)
    assert (result["ok"], result["status"], result["cause"]) == (False, "not tested", "limit")
    assert all(eventually(lambda pid=pid: has_ended(pid)) for pid in children())


def test_a_part_out_of_time_leaves_the_others_tested(traces, stand_in):
    result = api.smoke(traces, stand_in("hang=DADD"), time_limit=2)
    assert [part.status for part in result.parts] == ["not tested", *["passed"] * 3]
    assert (result.ok, result.parts[0].kernel) == (False, "kernel-2.traceg")


def test_a_flood_is_not_kept_and_does_not_hide_the_result(tmp_path, stand_in):
    path = folder(tmp_path / "t", VALID, kernel(nregs=99))
    command = stand_in("flood=nregs = 16", "flood=nregs = 99", "exit_3=nregs = 99")
    result = api.smoke(path / "kernel-1.traceg", command)
    assert result.ok
    api.smoke(path / "kernel-2.traceg", command, keep=tmp_path / "kept")
    assert (tmp_path / "kept/simulator.log").stat().st_size < 10 << 20


@pytest.mark.parametrize("action", ["leave_child", "leave_group"])
def test_children_are_ended_and_not_waited_for(traces, stand_in, children, action):
    assert api.smoke(traces, stand_in(f"{action}=START"), time_limit=30).ok
    assert len(children()) == 4
    assert eventually(lambda: all(map(has_ended, children())))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_simulators(traces, stand_in, children, tmp_path, number):
    command = stand_in("leave_child=DADD", "hang=DADD")
    (tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "tracefix", "smoke", traces, "--", *command],
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert eventually(children)
        process.send_signal(number)
        assert process.wait(20) in (130, -number)
    assert eventually(lambda: all(map(has_ended, children())))
    assert list((tmp_path / "scratch").iterdir()) == []


def test_relative_paths_work_and_the_users_files_are_safe(traces, stand_in, tmp_path, monkeypatch):
    work = tmp_path / "run folder"
    work.mkdir()
    monkeypatch.chdir(work)
    (work / "gpu.config").write_text("-config ../more.txt -output results.txt")
    (tmp_path / "more.txt").write_text("-inter_config_file network")
    (work / "network").write_text("mesh")
    (work / "results.txt").write_text("a week's work")
    (work / "sim").write_text(
        '#!/bin/sh -e\ncat "$1" "${2#*=}" ../more.txt network\n[ "$3" = "; a b" ]\nlist=$4\n'
        'echo new > results.txt\necho new > other.txt\nshift 4\nexec "$@" -trace "${list#*=}"\n'
    )
    (work / "sim").chmod(0o755)
    before = snapshot(tmp_path)
    command = ["./sim", "gpu.config", "--also=../more.txt", "; a b", "--list={}", *stand_in()]
    assert api.smoke("../traces", command).ok
    assert snapshot(tmp_path) == before


def test_an_argument_that_names_an_output_does_not_replace_it(
    traces, stand_in, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("old run.log", "cfg/gpgpusim.config", "cfg/trace.config", "bin/settings"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a week's work")
    (tmp_path / "bin/run.sh").write_text(
        'cat "$(dirname "$0")"/settings "$2" "$(dirname "$2")"/trace.config\n'
        'echo new > "$1"\nshift 2\nexec "$@"\n'
    )
    before = snapshot(tmp_path)
    command = ["sh", "-e", "bin/run.sh", "old run.log", "./cfg/gpgpusim.config", *stand_in()]
    assert api.smoke(traces, command).ok
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "give the simulator's command after --"),
        (["sim"], "Put -- before"),
        (["--", "./absent"], "./absent: no such program"),
        (["--", "traces/kernelslist.g"], "not an executable file"),
        (["--", "true", "-trace", "traces/kernelslist.g"], "leave -trace out"),
        (["--", "true", "{}", "-trace", "traces/kernelslist.g"], "leave -trace out"),
        (["--time-limit", "nan", "--", "true"], "more than 0"),
        (["--keep", "traces", "--", "true"], "new or empty"),
    ],
)
def test_wrong_arguments_are_refused(cli, traces, monkeypatch, arguments, said):
    monkeypatch.chdir(traces.parent)
    assert said in cli("smoke", "traces", *arguments, status=2).stderr


def test_a_settings_file_cannot_supply_the_command(cli, traces):
    (traces / "tracefix.yaml").write_text("command: [touch, ran]\n")
    cli("smoke", traces, status=2)
    assert not list(traces.parent.rglob("ran"))


def test_a_folder_without_a_list_is_refused(cli, traces):
    (traces / "kernelslist.g").unlink()
    assert "nothing to simulate" in cli("smoke", traces, "--", "true", status=2).stderr


def test_a_command_may_be_one_string_or_path(traces, stand_in):
    command = shlex.join(stand_in("exit_3=R2 DADD", "crash=; $HOME"))
    assert "status 3" in api.smoke(traces, f"{command} -trace {{}}").parts[0].failure
    with pytest.raises(TracefixError, match="No closing quotation"):
        api.smoke(traces, "sim 'a")
    with pytest.raises(TracefixError, match="'my sim': no such program"):
        api.smoke(traces, Path("my sim"))


@pytest.mark.parametrize("text", [b"#!/bin/sh\r\ntrue\r\n", b"true\n"])
def test_a_script_that_cannot_start_is_explained(cli, traces, tmp_path, text):
    (tmp_path / "sim").write_bytes(text)
    (tmp_path / "sim").chmod(0o755)
    assert "#! line" in cli("smoke", traces, "--", tmp_path / "sim", status=2).stderr


@pytest.mark.parametrize("ending", ["exit_3", "crash"])
def test_a_message_that_does_not_look_like_an_error_is_quoted(traces, stand_in, ending):
    part = api.smoke(traces, stand_in("complain=DADD", f"{ending}=DADD")).parts[0]
    assert 'Its last line was "this fork has no FP64 units".' in part.explanation


def test_a_run_without_instruction_counts_is_not_tested(traces, stand_in):
    result = api.smoke(traces, ["sh", "-c", '"$@" | grep -v sim_insn', "sh", *stand_in()])
    assert result.status == "not tested"
    assert "printed no gpu_sim_insn" in result.parts[0].failure


def test_kernels_in_the_middle_of_a_flood_are_counted(traces, stand_in):
    assert api.smoke(traces, stand_in("flood=empty_kernel")).ok


def test_a_finding_that_several_parts_share_is_reported_once(run, tmp_path, stand_in):
    warps = [[VALID_WARP, POST_EXIT_WARP], [RARE_WARP, VALID_WARP]]
    path = folder(tmp_path / "t", kernel(warps))
    result = run(path, stand_in("active-after-exit=vecAdd"), status=1)
    assert [part["status"] for part in result["parts"]].count("failed") == 2
    assert [finding["rule"] for finding in result["findings"]] == ["post-exit"]


def piped(command, filter_command):
    return ["sh", "-c", f'{shlex.join(command)} "$@" | {filter_command}', "sh"]


def test_a_pipe_does_not_hide_a_failure_after_the_last_kernel(tmp_path, stand_in):
    path = folder(tmp_path / "t", with_warp(RARE_WARP))
    # Only the part with the rare line has this count, and loses its end.
    without_end = "sed '/gpu_tot_sim_insn = 352/q'"
    first = api.smoke(path, piped(stand_in(), without_end)).parts[0]
    assert (first.status, first.failure) == ("failed", "the simulator did not reach its normal end")


def test_a_fork_need_not_say_that_it_has_ended(traces, stand_in):
    assert api.smoke(traces, piped(stand_in(), "grep -v exit")).ok


@pytest.mark.parametrize(
    ("streams", "loses_kernels", "status"),
    [([1, 2, 1], True, "not tested"), ([1, 2, 1], False, "passed"), ([1, 2, 3], True, "passed")],
)
def test_kernels_that_timing_may_lose_are_not_ok(
    tmp_path, stand_in, streams, loses_kernels, status
):
    names = [f"kernel-{number}.traceg" for number in (4, 5, 6)]
    path = folder(tmp_path / "t", listing="".join(f"{name}\n" for name in names))
    for name, stream in zip(names, streams, strict=True):
        EmptyKernel(stream=stream).write(path / name)
    # Only tracefix's own three launches on one stream have a `kernel-3`.
    actions = ["allow_concurrency=START", *["concurrent=kernel-3"] * loses_kernels]
    result = api.smoke(path, stand_in(*actions))
    assert result.status == status
    assert len(result.notices) == (status == "not tested")


@pytest.mark.parametrize(("name", "status"), [("my traces", "not tested"), ("träces", "passed")])
def test_a_path_that_the_simulators_shell_would_split_is_not_ok(tmp_path, stand_in, name, status):
    assert api.smoke(folder(tmp_path / name, VALID), stand_in()).status == status


def test_a_limit_that_only_the_full_run_reaches_is_named(traces, stand_in):
    result = api.smoke(traces, stand_in("limit_instructions=START"))
    assert result.ok
    assert result.notices == ["-gpgpu_max_insn 600 will stop the full run when it gets that far"]


@pytest.mark.parametrize(
    ("action", "status"), [("use_own_list", "not tested"), ("print_options", "failed")]
)
def test_a_script_with_its_own_list_tests_nothing(traces, stand_in, action, status):
    result = api.smoke(traces, stand_in(f"{action}=START", "miscount=EXIT"))
    assert result.status == status
    assert ("not the list that it was given" in result.parts[0].failure) == (status != "failed")

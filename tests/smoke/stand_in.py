"""A stand-in for the simulator: stand_in.py [ACTION=TEXT ...] -trace LIST

It replays logs/finished.log for each kernel of the list, with that kernel's name and count. If the
list or a kernel contains TEXT, it takes ACTION: one of the functions below, or the name of another
log, which it replays before it aborts. The logs are lines that release 1.3 printed.
"""

import os
import signal
import sys
import time

LOGS = os.path.join(os.path.dirname(__file__), "logs")


def recorded(name):
    with open(os.path.join(LOGS, f"{name}.log")) as log:
        return log.read()


def hang():
    time.sleep(60)


def close_output_and_hang():
    os.close(1)
    os.close(2)
    hang()


def crash():
    os.kill(os.getpid(), signal.SIGSEGV)


def flood():
    for _ in range(40):
        os.write(1, b"x" * 2**20)
    print()


def flood_for_ever():
    while True:
        flood()


def leave_child():
    """Start a child that ignores SIGTERM and keeps the output open, and record its id."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if child := os.fork():
        with open(os.environ["STAND_IN_CHILDREN"], "a") as file:
            print(child, file=file)
        return child
    hang()
    os._exit(0)


def leave_group():
    """Start a child in a process group of its own, as `timeout` does."""
    child = leave_child()
    os.setpgid(child, child)


def exit_quietly():
    sys.exit(0)


def complain():
    print("this fork has no FP64 units", flush=True)


def exit_3():
    sys.exit(3)


def print_options(*options):
    for option in ("-gpgpu_shader_core_pipeline 2048:32", f"-trace {sys.argv[-1]}", *options):
        print(option, "# what it is for")


def allow_concurrency():
    print_options("-gpgpu_concurrent_kernel_sm 1")


def limit_instructions():
    print_options("-gpgpu_max_insn 600", "-gpgpu_max_cycle 0")


def use_own_list():
    print_options("-trace ./traces/kernelslist.g")


def take(action):
    sys.stdout.flush()
    if action in globals():
        globals()[action]()
    else:
        print(recorded(action).split("thread block = 0,0,0\n")[-1], end="", flush=True)
        os.abort()


def read(path):
    if path.endswith(".xz"):
        import lzma

        with lzma.open(path, "rt", errors="replace") as file:
            return file.read()
    with open(path, errors="replace", newline="") as file:
        return file.read()


def thread_instructions(text):
    lines = (line.split() for line in text.splitlines() if line[:1].isdigit())
    return sum(int(words[1], 16).bit_count() for words in lines)


def main(*arguments):
    *options, flag, listing = arguments
    assert flag == "-trace"
    triggers = [option.split("=", 1) for option in options]

    def actions_for(text):
        return [action for action, wanted in triggers if wanted in text]

    banner, *lines = recorded("finished").splitlines(keepends=True)
    launch, results, ending = "".join(lines[:7]), "".join(lines[7:-2]), "".join(lines[-2:])
    print(banner, end="")
    for action in actions_for(f"START\n{read(listing)}END"):
        if action == "concurrent":
            return print(recorded(action).partition("\n")[2], end="")
        take(action)
    total = 0
    names = [line for line in read(listing).split("\n") if line.startswith("kernel")]
    for uid, name in enumerate(names, 1):
        path = os.path.join(os.path.dirname(listing), name)
        text = read(path)
        print(launch.replace("./traces/kernel-1.traceg", path).replace("uid: 1", f"uid: {uid}"))
        actions = actions_for(text)
        count = thread_instructions(text) - 32 * ("miscount" in actions)
        total += count
        for action in actions:
            if action != "miscount":
                take(action)
        print(
            results.replace("kernel 1", f"kernel {uid}")
            .replace("gpu_sim_insn = 160", f"gpu_sim_insn = {count}")
            .replace("gpu_tot_sim_insn = 160", f"gpu_tot_sim_insn = {total}")
        )
    return print(ending, end="")


if __name__ == "__main__":
    main(*sys.argv[1:])

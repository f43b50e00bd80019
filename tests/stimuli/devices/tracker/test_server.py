import subprocess
import sys

from stimuli.devices.tracker import server


def test_the_hubs_process_ends_when_psilab_is_killed():
    watch = (
        "import runpy, sys; runpy.run_path(sys.argv[1])['end_with'](int(sys.argv[2]), 0); "
        "print(input(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", "input()"], **pipes) as psilab:
        command = [sys.executable, "-c", watch, server.__file__, str(psilab.pid)]
        with subprocess.Popen(command, **pipes) as hub:
            print("alive", file=hub.stdin, flush=True)
            assert hub.stdout.readline() == "alive\n" and hub.poll() is None
            psilab.kill()
            assert hub.wait(60) == 1

"""`ridgeblas run` as a user would run it. usage: test_run.py RIDGEBLAS RUN_CLIENT"""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMMAND, CLIENT = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
LIB = COMMAND.parent.parent / "lib"
PYTHON = "/usr/bin/python3"  # Debian's NumPy belongs to this one.


class Base(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.environment = os.environ | {"TMPDIR": str(self.folder), "RIDGEBLAS_NUM_THREADS": "1"}

    def tearDown(self):
        self.assertEqual(list(self.folder.glob("ridgeblas-run-*")), [])

    def start(self, *words, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [COMMAND, "run", *words]
        return subprocess.Popen(command, env=self.environment, text=True, **pipes | options)

    def finish(self, *words, text=""):
        process = self.start(*words)
        output, errors = process.communicate(text)
        return process.returncode, output, errors

    def profile(self, *program):
        report = self.folder / "report.json"
        status, output, errors = self.finish("--json", "--output", report, "--", *program)
        self.assertEqual(status, 0, errors)
        return json.loads(report.read_text()), output


class PassingThrough(Base):
    def test_arguments_input_and_status(self):
        words = ["[a,b]", "", "--json", "--", "two words", "$HOME;*", "bench"]
        script = 'printf "%s|" "$@"; cat; exit 7'
        for dashes in ([], ["--"]):
            status, output, _ = self.finish(*dashes, "sh", "-c", script, "sh", *words, text="in")
            self.assertEqual((status, output), (7, "|".join(words) + "|in"))

    def test_signal_masks_and_open_files_are_the_callers(self):
        for program in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
            direct = subprocess.check_output(program, text=True)
            self.assertEqual(self.finish("--output", self.folder / "x", *program)[1], direct)

    def test_a_signal_reaches_the_program_and_its_death_is_ours(self):
        script = "trap 'kill -SEGV $$' TERM; ulimit -c 0; echo; while :; do sleep 0.05; done"
        process = self.start("sh", "-c", script)
        process.stdout.readline()
        process.terminate()
        process.communicate()
        self.assertEqual(process.returncode, -signal.SIGSEGV)

    def test_the_program_does_not_outlive_a_kill(self):
        process = self.start("sh", "-c", "echo; exec sleep 100")
        process.stdout.readline()
        process.kill()
        process.communicate(timeout=60)  # Its pipes close when the program is gone.
        next(self.folder.glob("ridgeblas-run-*")).unlink()

    def test_a_signal_arrives_once_whether_it_is_for_us_or_for_the_group(self):
        # Real-time signals queue, so each can be counted.
        script = """from signal import *
pthread_sigmask(SIG_BLOCK, [SIGRTMIN, SIGRTMAX, SIGTERM]); print(flush=True)
sigwait([SIGRTMAX])
for number in (SIGRTMIN, SIGTERM):
    senders = [sent.si_pid for sent in iter(lambda: sigtimedwait([number], 0), None)]
    print(len(senders), len(set(senders)))"""
        for send in (os.killpg, os.kill):
            process = self.start(PYTHON, "-c", script, start_new_session=True)
            process.stdout.readline()
            for number in [signal.SIGTERM] + 20 * [signal.SIGRTMIN]:
                send(process.pid, number)
            process.send_signal(signal.SIGRTMAX)  # Delivered last, as the highest.
            self.assertEqual(process.communicate(timeout=60)[0], "20 1\n1 1\n", send)

    def test_the_group_can_be_stopped_and_continued_through_us(self):
        process = self.start("sh", "-c", "echo; read line; echo $line", start_new_session=True)
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        self.assertEqual(process.communicate("on\n", timeout=60)[0], "on\n")

    def test_control_c_arrives_once(self):
        self.interrupt("", "0")

    def test_control_c_reaches_a_program_that_left_the_group(self):
        self.interrupt("os.setpgid(0, 0)", "os.getppid()")  # As timeout(1) does.

    def interrupt(self, first, sender):
        script = f"""import os; from signal import *; {first}
pthread_sigmask(SIG_BLOCK, [SIGINT]); print(flush=True)
exit(sigtimedwait([SIGINT], 30).si_pid != {sender} or sigtimedwait([SIGINT], 0.3) is not None)"""
        pid, terminal = pty.fork()
        if pid == 0:
            os.execve(COMMAND, [COMMAND, "run", PYTHON, "-c", script], self.environment)
        os.read(terminal, 100)
        os.write(terminal, b"\x03")
        self.assertEqual(os.waitpid(pid, 0)[1], 0)
        os.close(terminal)

    def test_what_cannot_run(self):
        for words, status, message in [
            (["no-such-program"], 127, "cannot run no-such-program: No such file"),
            (["/"], 126, "cannot run /: Permission denied"),
            (["--profile"], 2, "expected a program"),
            (["--profil", "true"], 2, "--profil"),
            (["--output", "/no/such", "echo", "ran"], 2, "cannot write /no/such"),
        ]:
            found = self.finish(*words)
            self.assertEqual(found[:2], (status, ""))
            self.assertIn(message, found[2])


class NoCall(Base):
    def test_a_program_that_calls_gets_no_message(self):
        script = "import numpy; print((numpy.ones((9, 9)) @ numpy.ones((9, 8))).sum())"
        self.assertEqual(self.finish(PYTHON, "-c", script), (0, "648.0\n", ""))

    def test_one_that_only_links(self):
        self.assertRegex(self.finish("true")[2], "true made no call to ridgeblas. No other BLAS")

    def test_a_static_program(self):
        self.assertIn("probably static", self.finish("/sbin/ldconfig", "--version")[2])

    def test_another_blas_is_named(self):
        library = self.folder / "libopenblas.so.0"
        shutil.copy(next(COMMAND.parent.parent.glob("cli/tests/*mock_blas.so")), library)
        report, _ = self.profile(PYTHON, "-c", f"import ctypes; ctypes.CDLL('{library}')")
        self.assertFalse(report["called"])
        self.assertRegex(report["reason"], f"{re.escape(str(library))}, and made no call")


class Compare(Base):
    def test_it_prints_both_times_and_the_routines(self):
        script = "import numpy; a = numpy.eye(90); print(numpy.linalg.solve(a, a @ a).sum())"
        status, output, errors = self.finish("--compare", PYTHON, "-c", script)
        self.assertEqual((status, set(output.split())), (0, {"90.0"}))
        self.assertRegex(errors, r"without ridgeblas +[\d.]+ s\nwith ridgeblas +[\d.]+ s")
        # Neither has the calls that LAPACK makes.
        self.assertRegex(errors, r"\ndgesv +1( +-?[\d.]+){3}\n")
        self.assertRegex(errors, r"\ndgemm +1 ")
        self.assertIn("more than once", self.finish("--help")[1])

    def test_each_run_has_the_callers_signals_and_input_file(self):
        program = ["sh", "-c", "cat; exec grep ^SigB /proc/self/status"]
        (self.folder / "input").write_text("text\n")
        with (self.folder / "input").open() as source:
            output = self.start("--compare", *program, stdin=source).communicate()[0]
        self.assertEqual(output, 6 * subprocess.check_output(program, input="text\n", text=True))

    def test_each_run_has_what_was_piped_in(self):
        text = "".join(f"{i}\n" for i in range(50000))
        self.assertEqual(self.finish("--compare", "cat", text=text)[:2], (0, 6 * text))
        with self.start("--compare", "true") as never_closed:
            self.assertEqual(never_closed.wait(60), 0)

    def test_a_failure_ends_it(self):
        status, output, errors = self.finish("--compare", "sh", "-c", "echo ran; exit 3")
        self.assertEqual((status, output), (3, "ran\n"))
        self.assertIn("failed without ridgeblas", errors)


class Profile(Base):
    def test_processes_add_up_and_similar_shapes_share_a_row(self):
        (row,) = self.profile(CLIENT)[0]["shapes"]
        self.assertEqual((row["routine"], row["flags"], row["calls"]), ("dgemm", "NT", 64))
        self.assertEqual(row["sizes"], [[5, 5], [33, 64], [7, 7]])
        self.assertEqual(row["flops"], 2 * 2 * 5 * 7 * sum(range(33, 65)))
        self.assertAlmostEqual(row["gflops"], row["flops"] / row["seconds"] / 1e9)
        self.assertGreater(row["roofline_share"], 0)
        table = self.finish("--profile", CLIENT)[2]
        self.assertRegex(table, r"dgemm NT 5 x 33-64 x 7 +64 +[\d.]+ +100.0% +[\d.]+ +\d+%")

    def test_calls_beyond_the_records_room_still_count(self):
        report, _ = self.profile(CLIENT, "many")
        self.assertEqual(report["calls"], 9**4)
        self.assertLessEqual(len(report["shapes"]), 4096)
        self.assertEqual({row["routine"] for row in report["routines"]}, {"zgemm", "other"})

    def test_names_sizes_and_flops_are_those_of_bench(self):
        cases = """scopy 9, dswap 9, cscal 9, zdscal 9, saxpy 9, zaxpby 9, csrot 9, drotm 9, sdot 9,
            cdotc 9, zdotu 9, dsdot 9, dznrm2 9, sasum 9, icamax 9, idamin 9, cgemv C 9 5,
            dgbmv T 9 7 2 1, ssymv L 9, zhpmv U 9, chbmv L 9 2, ctrmv LCU 9, dtpsv UTN 9,
            stbmv UNN 9 3, sger 9 5, cgeru 9 5, zgerc 9 5, sspr L 9, cher U 9, zhpr2 L 9,
            zgemm CT 9 5 3, sgemmt LNT 9 5, ssymm RL 9 5, chemm LU 9 5, zsyrk LT 9 5, cherk UC 9 5,
            dsyr2k UN 9 5, zher2k LN 9 5, ctrmm RLCU 9 5, dtrsm LUTN 9 5"""
        self.check_against_bench(cases)
        self.check_against_bench("dgetrf 9 5, zgesv 9 2, spotrf U 9, ctrtri LU 9, dgels N 9 5 2")

    def check_against_bench(self, cases):
        cases = [case.split() for case in cases.split(",")]
        bench = [COMMAND, "bench", "--json", "--no-search", "--rounds", "0", *sum(cases, [])]
        report, output = self.profile(*bench)
        found = {}
        for row in report["shapes"]:
            sizes = " ".join(str(most) for _, most in row["sizes"])
            found[tuple(f"{row['routine']} {row['flags']} {sizes}".split())] = row["flops"]
        flops = [case["flops"] for case in json.loads(output)["cases"]]
        self.assertEqual(found, dict(zip(map(tuple, cases), flops, strict=True)))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])

package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"
)

// abortOnCrash makes a panic, a fatal error of the runtime, SIGABRT and SIGQUIT
// end the process by SIGABRT. Go would exit 2, which here means a bad
// configuration and keeps systemd from restarting the daemon.
func abortOnCrash() {
	debug.SetTraceback("crash")
	if os.Getenv("GOTRACEBACK") != "crash" { // a core file holds every secret, so it must be asked for
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // a sandbox that forbids this has its own limit
	}
}

// runAsChild runs the command in a second process, passes signals on to it, and
// returns its exit code, or 128 plus the signal that ended it. It is for PID 1
// of a container: the kernel drops that process's SIGABRT, and Go then exits 2.
func runAsChild() int {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT)
	child := &exec.Cmd{
		Path: "/proc/self/exe", Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // otherwise a terminal's Ctrl-C would reach it twice
	}
	if err := child.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "tidemark:", err)
		return exitFailed
	}
	go func() {
		for received := range signals {
			_ = child.Process.Signal(received) // it may have just ended
		}
	}()
	_ = child.Wait() // the status says how it ended
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return child.ProcessState.ExitCode()
}

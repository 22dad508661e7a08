package main

import (
	"os"
	"os/exec"
	"syscall"
)

// The server ends with the tests even if they crash. It refuses to run as root.
func init() {
	const nobody = 65534
	asServer = func(cmd *exec.Cmd, dir string) error {
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
		if os.Geteuid() != 0 {
			return nil
		}
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		return os.Chown(dir, nobody, nobody)
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

const (
	// needPostgresVariable turns the skipping of the PostgreSQL tests into a failure.
	needPostgresVariable = "IMPORT_TEST_NEED_POSTGRES"

	clusterPassword = "not-for-messages"
)

var errNoPostgres = errors.New("PostgreSQL's initdb is not installed")

// A cluster is a temporary PostgreSQL server that listens only on a socket in its own folder.
type cluster struct {
	settings  []string
	once      sync.Once
	err       error
	dir       string
	server    *exec.Cmd
	databases atomic.Int64
}

var (
	testCluster      = &cluster{settings: []string{"-c", "fsync=off", "-c", "shared_buffers=32MB"}}
	benchmarkCluster = &cluster{}
)

// asServer adjusts a command for the system: see cluster_linux_test.go.
var asServer = func(*exec.Cmd, string) error { return nil }

func stopClusters() {
	for _, c := range []*cluster{testCluster, benchmarkCluster} {
		if c.server != nil {
			_ = c.server.Process.Signal(os.Interrupt)
			_ = c.server.Wait()
		}
		_ = os.RemoveAll(c.dir)
	}
}

// postgresProgram also looks where Debian keeps the server's programs, which is not on the PATH.
func postgresProgram(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); paths != nil {
		return paths[len(paths)-1]
	}
	return ""
}

func (c *cluster) url(database string) string {
	return fmt.Sprintf("postgres://importer:%s@/%s?host=%s&port=5432", clusterPassword, database, url.QueryEscape(c.dir))
}

func (c *cluster) start() (err error) {
	if postgresProgram("initdb") == "" {
		return errNoPostgres
	}
	if c.dir, err = os.MkdirTemp("", "import-pg"); err != nil {
		return err
	}
	data, password := filepath.Join(c.dir, "data"), filepath.Join(c.dir, "password")
	initdb := exec.Command(postgresProgram("initdb"), "-D", data, "-U", "importer", "-A", "password", "--pwfile", password, "-E", "UTF8", "--no-locale", "--no-sync")
	server := exec.Command(postgresProgram("postgres"), append([]string{"-D", data, "-k", c.dir, "-p", "5432", "-c", "listen_addresses="}, c.settings...)...)
	if err := cmp.Or(os.WriteFile(password, []byte(clusterPassword), 0o644), asServer(initdb, c.dir), asServer(server, c.dir)); err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	if err := server.Start(); err != nil {
		return err
	}
	c.server = server
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(pollInterval) {
		if err := c.exec("SELECT 1"); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (c *cluster) exec(sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, c.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

// newDatabase returns the URL of an empty database.
func (c *cluster) newDatabase(t testing.TB) string {
	c.once.Do(func() { c.err = c.start() })
	if errors.Is(c.err, errNoPostgres) && os.Getenv(needPostgresVariable) == "" {
		t.Skip(c.err)
	}
	require.NoError(t, c.err)
	name := fmt.Sprint("test", c.databases.Add(1))
	require.NoError(t, c.exec("CREATE DATABASE "+name))
	return c.url(name)
}

package page

import (
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

var sizes = testkit.Sizes{1, 4}

// treeOf returns a balanced tree of the values from lo up to hi.
func treeOf(lo, hi int) *node {
	if lo == hi {
		return nil
	}
	mid := (lo + hi) / 2
	return &node{treeOf(lo, mid), treeOf(mid+1, hi), mid}
}

func TestSumTree(t *testing.T) {
	testkit.On(t, sizes, func(t *testing.T, s *skua.Scheduler) {
		total, err := sumTree(t.Context(), s, treeOf(1, 1001))
		require.NoError(t, err)
		assert.Equal(t, 500_500, total)
	})
}

func TestTotalSize(t *testing.T) {
	testkit.On(t, sizes, func(t *testing.T, s *skua.Scheduler) {
		root := &folder{size: 3}
		for range 3 {
			root = &folder{3, slices.Repeat([]*folder{root}, 10)}
		}
		total, err := totalSize(t.Context(), s, root)
		require.NoError(t, err)
		assert.EqualValues(t, 3*1111, total)
	})
}

func TestRowMeans(t *testing.T) {
	testkit.On(t, sizes, func(t *testing.T, s *skua.Scheduler) {
		means, err := rowMeans(t.Context(), s, [][]float64{{7}, slices.Repeat([]float64{1, 2}, 5000)})
		require.NoError(t, err)
		assert.Equal(t, []float64{7, 1.5}, means)
	})
}

func TestHistogram(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 4})
	got, err := histogram(t.Context(), s, slices.Repeat([]byte{0, 9, 9, 255}, 1_000_000))
	require.NoError(t, err)
	assert.Equal(t, &[256]int{0: 1_000_000, 9: 2_000_000, 255: 1_000_000}, got)
}

func TestGroupByKeepsOrder(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 4})
	xs, key, want := testkit.Indices(200_000), func(x int) int { return x % 7 }, map[int][]int{}
	for _, x := range xs {
		want[key(x)] = append(want[key(x)], x)
	}
	got, err := groupBy(t.Context(), s, xs, key)
	require.NoError(t, err)
	assert.True(t, assert.ObjectsAreEqual(want, got))
}

func TestFirstNonceIsTheLowest(t *testing.T) {
	want := 0
	for ; ; want++ {
		if digest := sha256.Sum256([]byte("skua" + strconv.Itoa(want))); [2]byte(digest[:]) == [2]byte{} {
			break
		}
	}
	nonce, found, err := firstNonce(t.Context(), testkit.New(t, skua.Config{Workers: 4}), "skua")
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, want, nonce)
}

func TestContains(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 4})
	for value, want := range map[int]bool{0: true, 999: true, 1000: false} {
		found, err := contains(t.Context(), s, treeOf(0, 1000), value)
		require.NoError(t, err)
		assert.Equal(t, want, found, value)
	}
}

func TestContainsEndsEarly(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 4})
	huge := &node{value: 1}
	for range 60 { // too many paths to search
		huge = &node{left: huge, right: huge}
	}
	found, err := contains(t.Context(), s, huge, 1)
	require.NoError(t, err)
	assert.True(t, found)

	_, err = contains(testkit.Expiring(t, 10*time.Millisecond), s, huge, 2)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestSumAtNodeMakesALoopOnlyOfALongSlice(t *testing.T) {
	for n, tasks := range map[int]uint64{100: 1, 100_000: 2} {
		s := testkit.New(t, skua.Config{})
		total, err := skua.Call(t.Context(), s, func(w *skua.Worker) (float64, error) {
			return sumAtNode(w, slices.Repeat([]float64{1}, n))
		})
		require.NoError(t, err)
		assert.EqualValues(t, n, total)
		assert.Equal(t, tasks, s.Stats().Submitted)
	}
}

func TestChecksums(t *testing.T) {
	s, file := testkit.New(t, skua.Config{}), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte("skua"), 0o600))
	sums, err := checksums(t.Context(), s, slices.Repeat([]string{file}, 100))
	require.NoError(t, err)
	assert.Equal(t, slices.Repeat([][sha256.Size]byte{sha256.Sum256([]byte("skua"))}, 100), sums)

	_, err = checksums(t.Context(), s, []string{file, file + ".missing"})
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestCodeSize(t *testing.T) {
	testkit.On(t, sizes, func(t *testing.T, s *skua.Scheduler) {
		size, err := codeSize(t.Context(), s, testkit.Returning("ret"))
		require.NoError(t, err)
		assert.Equal(t, 3, size)

		_, err = codeSize(t.Context(), s, func(w *skua.Worker) (string, error) { return "", testkit.UntilCanceled(w) })
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestBuild(t *testing.T) {
	inputs := map[string][]string{
		"app": {"db", "web"}, "db": {"log"}, "web": {"log"},
		"farm": {"hen", "egg"}, "hen": {"log", "egg"}, "egg": {"hen"},
	}
	testkit.On(t, sizes, func(t *testing.T, s *skua.Scheduler) {
		app, err := build(t.Context(), s, inputs, "app")
		require.NoError(t, err)
		assert.Equal(t, "app(db(log()) web(log()))", app)

		_, err = build(t.Context(), s, inputs, "farm")
		assert.ErrorIs(t, err, skua.ErrCycle)
		assert.ErrorContains(t, err, "hen")
		assert.ErrorContains(t, err, "egg")
	})
}

func TestDigestsUsesItsCallersScheduler(t *testing.T) {
	check := func(ctx context.Context) error {
		digests, err := Digests(ctx, [][]byte{{1}, {2}})
		assert.Equal(t, [][sha256.Size]byte{sha256.Sum256([]byte{1}), sha256.Sum256([]byte{2})}, digests)
		return err
	}
	require.NoError(t, check(t.Context()))
	testkit.On(t, sizes, func(t *testing.T, s *skua.Scheduler) {
		require.NoError(t, check(t.Context()))
		require.NoError(t, s.Run(t.Context(), func(*skua.Worker) error { return check(t.Context()) }))
		assert.EqualValues(t, 2, s.Stats().Submitted, "the Run and its loop")
	})
}

package freelist_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/freelist"
)

func TestSetKeepsAListForEachType(t *testing.T) {
	var set freelist.Set
	number, text, flag := new(1), new("a"), new(true)
	freelist.Of[int](&set).Put(number)
	freelist.Of[string](&set).Put(text)
	freelist.Of[bool](&set).Put(flag)
	assert.Same(t, flag, freelist.Of[bool](&set).Take())
	assert.Same(t, number, freelist.Of[int](&set).Take())
	assert.Same(t, text, freelist.Of[string](&set).Take())
	assert.Nil(t, freelist.Of[int](&set).Take())
}

func TestOnlyAFewRecordsOutlastABurst(t *testing.T) {
	var (
		set    freelist.Set
		shared freelist.Shared[int]
	)
	freelist.Of[bool](&set).Put(new(true))
	for i := range 10_000 {
		freelist.Of[int](&set).Put(&i)
		shared.Put(&i)
	}
	set.Trim()
	assert.NotNil(t, freelist.Of[bool](&set).Take())
	assert.Nil(t, freelist.Of[int](&set).Take())
	kept := 0
	for shared.Take() != nil {
		kept++
	}
	assert.True(t, kept > 0 && kept < 1000, kept)
}

func TestListDoesNotKeepATakenRecordAlive(t *testing.T) {
	var list freelist.List[[64]byte]
	list.Put(new([64]byte))
	taken := weak.Make(list.Take())
	runtime.GC()
	assert.Nil(t, taken.Value())
	runtime.KeepAlive(&list)
}

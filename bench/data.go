package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/pierql/pier/internal/generate"
)

type generator func(io.Writer, generate.Options) error

func (b *bench) options(records int) generate.Options {
	return generate.Options{
		Seed: b.seed, Records: records, Start: time.Date(2026, 3, 14, 0, 0, 0, 0, time.UTC), Span: 24 * time.Hour, Host: "web-1",
	}
}

// file returns the path of a generated file, which it makes if it is not there.
func (b *bench) file(name string, records int, write generator) (string, error) {
	path := filepath.Join(b.data, fmt.Sprintf("%d-%d-%s", b.seed, records, name))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	f, err := os.Create(path + ".part")
	if err != nil {
		return "", err
	}
	if err := errors.Join(write(f, b.options(records)), f.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(f.Name(), path)
}

// readAll is the cost of reading a file's bytes, on one core.
func readAll(path string) contender {
	buf := make([]byte, 256<<10)
	return func() (answer, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		for err == nil {
			_, err = f.Read(buf)
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		return nil, err
	}
}

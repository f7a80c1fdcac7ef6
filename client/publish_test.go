package client

import (
	"bufio"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
)

func TestParseLifetime(t *testing.T) {
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d12h30m": 2190 * time.Minute} {
		if got, err := ParseLifetime(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "7", "d", "-1d", "1d-1h", "NaNd", "1e30d", "1h1d", "1day", "2562047h"} {
		if got, err := ParseLifetime(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestColumnNames(t *testing.T) {
	columns := batch.Schema{{Name: "id"}, {Name: "ID"}, {Name: "User Name"}}
	for typed, want := range map[string]string{"id": "id", "ID": "ID", "Id": "id", `"ID"`: "ID", "user name": "User Name", "Other": "other"} {
		if got := columnName(typed, columns); got != want {
			t.Errorf("%s names %q, not %q", typed, got, want)
		}
	}
}

func TestRenewalsAreScheduledAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := errors.New("down")
		outcomes := []error{nil, down, down, down, nil, nil, ErrSuperseded}
		began := time.Now()
		var seconds []int
		err := keepUp(context.Background(), "t", 40*time.Second, began, func(time.Duration) error {
			seconds = append(seconds, int(time.Since(began).Seconds()))
			return outcomes[len(seconds)-1]
		})
		if want := []int{0, 10, 11, 13, 17, 27, 37}; !errors.Is(err, ErrSuperseded) || !slices.Equal(seconds, want) {
			t.Errorf("renewed at %v and ended with %v; want %v", seconds, err, want)
		}
	})
}

func TestASilentProxyIsNotCalledLost(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	defer far.Close()
	x := exchange{conn: &conn{Conn: near}, out: bufio.NewWriter(near), patience: time.Millisecond}
	if _, err := x.ask(&wire.PublishRequest{}); err == nil || !strings.Contains(err.Error(), "no answer in 1ms from the proxy") {
		t.Errorf("got %v", err)
	}
}

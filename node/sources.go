package node

import (
	"context"
	"errors"

	"github.com/pierql/pier/access"
)

// requireFiles wraps sources for an opgraph on the proxy, where no other host
// can make up for a scan that read nothing. The scan fails before the operators
// after it can give, say, a count of zero.
func requireFiles(sources map[string]access.Source) map[string]access.Source {
	wrapped := make(map[string]access.Source, len(sources))
	for name, source := range sources {
		wrapped[name] = filesRequired{source}
	}
	return wrapped
}

type filesRequired struct{ access.Source }

func (s filesRequired) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	stats, err := s.Source.Scan(ctx, req)
	return stats, checkFiles(stats, err)
}

func (s filesRequired) Describe(ctx context.Context, req *access.Request) (access.Description, access.Stats, error) {
	describer, ok := s.Source.(access.Describer)
	if !ok {
		return access.Description{}, access.Stats{}, errors.ErrUnsupported
	}
	description, stats, err := describer.Describe(ctx, req)
	return description, stats, checkFiles(stats, err)
}

func checkFiles(stats access.Stats, err error) error {
	if err != nil || stats.Files > 0 {
		return err
	}
	if unread := unreadIn(stats); unread != nil {
		return unread
	}
	if stats.Absent != "" {
		return errors.New(stats.Absent)
	}
	return nil
}

package client

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// KeepAlive renews the publication several times in each lifetime, until ctx is done
// or it is superseded, and returns which. A renewal that fails is logged and tried
// again, through whichever of the client's peers answers.
func (p *Publication) KeepAlive(ctx context.Context) error {
	due := p.Last().Expires.Add(renewalPeriod(p.lifetime) - p.lifetime)
	return keepUp(ctx, p.Table, p.lifetime, due, func(patience time.Duration) error {
		_, err := p.send(ctx, patience)
		return err
	})
}

// KeepPublished publishes a source now and at each renewal, until ctx is done. Rows
// are sent only if they have changed. While the source cannot be read, that is logged
// and nothing is renewed, so no row outlasts its last reading by over a lifetime.
func (c *Client) KeepPublished(ctx context.Context, table string, source Source, opts PublishOptions) error {
	if err := opts.Check(table); err != nil {
		return err
	}
	return keepUp(ctx, table, opts.Lifetime, time.Now(), func(patience time.Duration) error {
		p, err := c.layOut(ctx, table, source, opts)
		if err == nil {
			_, err = p.send(ctx, patience)
		}
		return err
	})
}

func renewalPeriod(lifetime time.Duration) time.Duration {
	return min(lifetime/limits.RenewalsInLifetime, limits.LongestRenewalPeriod)
}

// keepUp calls renew when it is due and then once a period, or sooner after a
// failure. It gives renew the time after which a silent proxy is to be given up.
func keepUp(ctx context.Context, table string, lifetime time.Duration, due time.Time, renew func(patience time.Duration) error) error {
	period := renewalPeriod(lifetime)
	firstRetry := max(min(period/4, time.Second), 100*time.Millisecond)
	leastPatience := min(max(period, time.Second), limits.PublishWait)
	retry, patience, logged := firstRetry, leastPatience, ""
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Until(due)):
		}
		began := time.Now()
		switch err := renew(patience); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, ErrSuperseded):
			return err
		case err == nil:
			if logged != "" {
				slog.Info("published again", "table", table)
			}
			due, retry, patience, logged = began.Add(period), firstRetry, leastPatience, ""
		default:
			if err.Error() != logged {
				slog.Warn("cannot publish; still trying", "table", table, "cause", err)
			}
			due, logged = time.Now().Add(retry), err.Error()
			retry, patience = min(2*retry, period, limits.PublishWait), min(2*patience, limits.PublishWait)
		}
	}
}

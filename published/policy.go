package published

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// ErrSuperseded marks the refusal of a lease whose publisher has issued a later one.
var ErrSuperseded = errors.New("the publisher has a later lease")

// supersededError is ErrSuperseded in other words.
type supersededError struct{ error }

func (supersededError) Is(target error) bool { return target == ErrSuperseded }

// staging is an upload in progress, which counts against its publisher's quota.
type staging struct {
	lease *lease
	until time.Time
}

// admit decides whether a publisher may make a resolved lease current.
func (s *Store) admit(l *lease) error {
	now := s.rt.Now()
	stamp := func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
	if l.issued.Sub(now) > limits.ClockSkew || now.Sub(l.issued) > limits.LongestPublication {
		return fmt.Errorf("the lease was issued at %s, and a holder's clock says %s; check the clocks", stamp(l.issued), stamp(now))
	}
	t := s.catalog.tenancy(l)
	if newest := t.newest(); newest != nil && newest.supersedes(l) {
		return supersededError{fmt.Errorf("%s has a later lease on %q: this one was issued at %s and that at %s; publish again, and check the publisher's clock",
			l.publisher, l.table, stamp(l.issued), stamp(newest.issued))}
	}
	if l.withdrawal {
		if t == nil && !slices.ContainsFunc(s.stagings(l.publisher), func(st staging) bool { return st.lease.table == l.table }) {
			return fmt.Errorf("%s has not published %q, so there is nothing to withdraw", l.publisher, l.table)
		}
		return nil
	}
	if !l.expires.After(now) {
		return fmt.Errorf("the lease ended at %s, and a holder's clock says %s; give a longer lifetime, and check the clocks", stamp(l.expires), stamp(now))
	}
	if err := s.checkLimits(l); err != nil {
		return err
	}
	return s.checkAgreement(l)
}

// checkAgreement wants a publication to be readable together with the other publishers'.
func (s *Store) checkAgreement(l *lease) error {
	now := s.rt.Now()
	// If a race has let two disagree, both may still renew.
	if own := s.catalog.tenancy(l).live(now); s.cfg.Agree == nil || own != nil && own.id == l.id {
		return nil
	}
	var refusal error
	for _, t := range s.catalog.tables[l.table] {
		// One with no rows agrees with anything, so it vouches for nothing.
		other := t.live(now)
		if other == nil || t.publisher == l.publisher || other.version.bytes == 0 {
			continue
		}
		err := s.cfg.Agree(l.version.manifest, other.version.manifest)
		if err == nil {
			return nil
		}
		refusal = cmp.Or(refusal, fmt.Errorf("%s publishes %q in another form: %w; match it, or use another table name", t.publisher, l.table, err))
	}
	return refusal
}

// checkLimits holds a grant to its publisher's quota and to the catalog's bounds.
func (s *Store) checkLimits(l *lease) error {
	if slices.ContainsFunc(s.cfg.Reserved, func(name string) bool { return strings.EqualFold(name, l.table) }) {
		return fmt.Errorf("%q is the name of a built-in table; choose another", l.table)
	}
	if err := s.checkQuota(l); err != nil {
		return err
	}
	c, now := s.catalog, s.rt.Now()
	t, growth := c.tenancy(l), l.cost()
	if t != nil && t.grant != nil {
		growth -= t.grant.cost()
	}
	const remembered = "those that have ended count until the maximum lifetime has passed"
	switch {
	case t == nil && len(c.publishers[l.publisher]) >= limits.PublisherTableNames:
		return fmt.Errorf("%s has used its %d table names (%s); use one of them again", l.publisher, limits.PublisherTableNames, remembered)
	case c.tables[l.table] == nil && len(c.tables) >= limits.PublishedTables:
		return fmt.Errorf("the fleet has reached its limit of %d published tables (%s)", limits.PublishedTables, remembered)
	case growth > limits.LeaseBytes && c.bytes+growth > limits.CatalogBytes, t == nil && c.bytes > limits.CatalogBytes:
		return fmt.Errorf("the fleet's leases and manifests have reached their limit of %d bytes (%s)", limits.CatalogBytes, remembered)
	case t.live(now) != nil:
		return nil
	}
	most := limits.TablePublishers
	if l.version.manifest.Replicated {
		most = limits.ReplicatedTablePublishers
	}
	if len(c.tables[l.table]) >= most && len(c.find(l.table, now).Live) >= most {
		return fmt.Errorf("table %q has reached its limit of %d publishers", l.table, most)
	}
	return nil
}

// checkQuota counts each other table at the largest of its current and staged
// versions, so that uploads side by side cannot pass the quota together.
func (s *Store) checkQuota(l *lease) error {
	now := s.rt.Now()
	sizes := map[string]int64{}
	for table, t := range s.catalog.publishers[l.publisher] {
		if current := t.live(now); current != nil {
			sizes[table] = current.version.bytes
		}
	}
	uploads, uploading := 1, l.version.bytes
	for _, st := range s.stagings(l.publisher) {
		sizes[st.lease.table] = max(sizes[st.lease.table], st.lease.version.bytes)
		if st.lease.id != l.id {
			uploads, uploading = uploads+1, uploading+st.lease.version.bytes
		}
	}
	delete(sizes, l.table)
	var others int64
	for _, size := range sizes {
		others += size
	}
	switch {
	case len(sizes) >= limits.PublisherTables:
		return fmt.Errorf("%s has reached its quota of %d tables; withdraw one", l.publisher, limits.PublisherTables)
	case others+l.version.bytes > s.cfg.Quota:
		return fmt.Errorf("%s would pass its quota of %d bytes: %q takes %d and its other tables %d; withdraw one, or publish fewer rows",
			l.publisher, s.cfg.Quota, l.table, l.version.bytes, others)
	case uploads > limits.PublisherTables || uploading > 2*s.cfg.Quota:
		return fmt.Errorf("%s has too much in unfinished uploads; try again in %v", l.publisher, limits.StagingLife)
	}
	return nil
}

// stagings returns a publisher's uploads, after dropping those that have lapsed.
func (s *Store) stagings(publisher string) []staging {
	now := s.rt.Now()
	s.unstage(publisher, func(st staging) bool { return !st.until.After(now) })
	return s.staged[publisher]
}

func (s *Store) unstage(publisher string, match func(staging) bool) {
	if s.staged[publisher] = slices.DeleteFunc(s.staged[publisher], match); len(s.staged[publisher]) == 0 {
		delete(s.staged, publisher)
	}
}

// isStaged reports whether a version's upload has been admitted here.
func (s *Store) isStaged(v *version) bool {
	return slices.ContainsFunc(s.stagings(v.lease.publisher), func(st staging) bool { return st.lease.id == v.id })
}

func (s *Store) stage(l *lease) {
	until := s.rt.Now().Add(limits.StagingLife)
	s.catalog.register(l)
	l.version.keep(until)
	s.endStaging(l)
	s.staged[l.publisher] = append(s.staged[l.publisher], staging{l, until})
}

func (s *Store) endStaging(l *lease) {
	s.unstage(l.publisher, func(st staging) bool { return st.lease.sum == l.sum })
}

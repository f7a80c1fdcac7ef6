package wire

import "github.com/pierql/pier/opgraph/batch/profile"

// FromProfile encodes a profile.
func FromProfile(p profile.Profile) *ColumnProfile {
	return &ColumnProfile{Width: p.Width, Nulls: p.Nulls, Quantiles: p.Quantiles, Hot: p.Hot, HotHash: p.HotHash}
}

// ToProfile decodes a profile. One that is absent or makes no sense says nothing.
func ToProfile(m *ColumnProfile) profile.Profile {
	p := profile.Profile{Width: m.GetWidth(), Nulls: m.GetNulls(), Quantiles: m.GetQuantiles(), Hot: m.GetHot(), HotHash: m.GetHotHash()}
	if !p.Valid() {
		return profile.Profile{}
	}
	return p
}

package softstate

import (
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/vri"
)

type Store struct{}

func New(rt vri.Runtime, d *dht.DHT) (*Store, error) { return &Store{}, nil }

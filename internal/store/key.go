package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Key identifies a result by everything that it depends on.
type Key [sha256.Size]byte

// KeyOf hashes the JSON form of parts. It panics if they have none, so they
// must not hold NaN or an infinity.
func KeyOf(parts ...any) Key {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(parts); err != nil {
		panic(fmt.Sprintf("store: key has no JSON form: %v", err))
	}
	return Key(hash.Sum(nil))
}

func (k Key) String() string { return hex.EncodeToString(k[:]) }

// MarshalText lets a key be part of another.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Uint64 returns the key's first 64 bits, for use as a seed or a rank.
func (k Key) Uint64() uint64 { return binary.BigEndian.Uint64(k[:]) }

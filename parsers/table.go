package parsers

import "slices"

// A table is an ordered list of markers: the first that fits the input wins. It is compact, since finding a model's
// family builds the tables of all.
type table struct {
	all      []*marker
	headless []*marker // those that do not begin with a literal
	buckets  []bucket
	byFirst  [256]uint8 // a place in buckets, from 1; 0 for a byte with which no other marker begins
}

// A bucket holds the markers that can begin with one byte.
type bucket struct {
	markers []*marker
	second  [256 / 8]uint8 // a bit for each byte with which they can go on
}

func (b *bucket) allow(c byte)       { b.second[c/8] |= 1 << (c % 8) }
func (b *bucket) allows(c byte) bool { return b.second[c/8]&(1<<(c%8)) != 0 }

// begins reports whether a marker's literal begins with c.
func (t *table) begins(c byte) bool { return t.byFirst[c] != 0 }

// bucket is for a byte that begins a literal.
func (t *table) bucket(c byte) *bucket { return &t.buckets[t.byFirst[c]-1] }

func newTable(patterns spelling, roles ...role) *table {
	return new(table).with(patterns, false, roles...)
}

// with adds the patterns of the roles, in that order.
func (t *table) with(patterns spelling, slips bool, roles ...role) *table {
	for _, r := range roles {
		for _, pattern := range patterns[r] {
			m := compile(r, pattern)
			m.slip = slips
			t.add(m)
		}
	}
	return t
}

func (t *table) add(m *marker) {
	t.all = append(t.all, m)
	if m.head == "" {
		t.headless = append(t.headless, m)
		for i := range t.buckets {
			t.buckets[i].markers = append(t.buckets[i].markers, m)
		}
		return
	}
	first := m.head[0]
	if !t.begins(first) {
		t.buckets = append(t.buckets, bucket{markers: slices.Clone(t.headless)})
		t.byFirst[first] = uint8(len(t.buckets)) // no literal begins with a blank, so it fits
	}
	b := t.bucket(first)
	b.markers = append(b.markers, m)
	if len(m.head) > 1 {
		b.allow(m.head[1])
		return
	}
	pair, found := []byte{first, 0}, new(token)
	for c := range 256 {
		pair[1] = byte(c)
		if m.match(pair, false, found) != 0 {
			b.allow(pair[1])
		}
	}
}

// skip counts the leading bytes of in at which no marker begins. It is for tables without headless markers.
func (t *table) skip(in []byte) int {
	for i, c := range in {
		if t.begins(c) && (i+1 == len(in) || t.bucket(c).allows(in[i+1])) {
			return i
		}
	}
	return len(in)
}

// match returns the marker, of one of the roles, with which in begins.
func (t *table) match(in []byte, roles role, final bool) (found token) {
	candidates := t.all
	if len(in) > 0 {
		candidates = t.headless
		if t.begins(in[0]) {
			candidates = t.bucket(in[0]).markers
		}
	}
	for _, m := range candidates {
		if m.role&roles == 0 || literalSize(in, m.head) == mismatch {
			continue
		}
		found.role = m.match(in, final, &found)
		if found.role != 0 {
			break
		}
	}
	return found
}

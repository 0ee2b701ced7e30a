package parsers

import "slices"

// A table is an ordered list of markers: the first that fits the input wins.
type table struct {
	all      []*marker
	headless []*marker    // those that do not begin with a literal
	byFirst  [256]*bucket // nil for a byte with which no other marker begins
}

// A bucket holds the markers that can begin with one byte.
type bucket struct {
	markers []*marker
	second  byteSet // the bytes with which they can go on
}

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
		for _, b := range t.byFirst {
			if b != nil {
				b.markers = append(b.markers, m)
			}
		}
		return
	}
	first := m.head[0]
	if t.byFirst[first] == nil {
		t.byFirst[first] = &bucket{markers: slices.Clone(t.headless)}
	}
	b := t.byFirst[first]
	b.markers = append(b.markers, m)
	if len(m.head) > 1 {
		b.second[m.head[1]] = true
		return
	}
	pair, found := []byte{first, 0}, new(token)
	for c := range b.second {
		pair[1] = byte(c)
		b.second[c] = b.second[c] || m.match(pair, false, found) != 0
	}
}

// skip counts the leading bytes of in at which no marker begins. It is for tables without headless markers.
func (t *table) skip(in []byte) int {
	for i, c := range in {
		if b := t.byFirst[c]; b != nil && (i+1 == len(in) || b.second[in[i+1]]) {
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
		if b := t.byFirst[in[0]]; b != nil {
			candidates = b.markers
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

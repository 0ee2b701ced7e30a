package jsonx

// Most of a request is strings, and source code in them has an escape every few bytes, which no branch predictor
// foresees. So they are checked by an automaton without branches: a byte's row holds the next state for every
// state, six bits each, and a state is the shift that selects its own six bits.
const (
	stText = 6 * iota
	stEscape
	stHex4
	stHex3
	stHex2
	stHex1
	stClosed
	stInvalid

	stMask = 1<<6 - 1
)

var stringRows = func() (rows [256]uint64) {
	for c := range rows {
		for from := stText; from <= stInvalid; from += 6 {
			rows[c] |= uint64(stringStep(from, byte(c))) << from
		}
	}
	return rows
}()

func stringStep(from int, c byte) (to int) {
	switch {
	case from == stClosed, from == stText && c == '"':
		return stClosed
	case from == stText && c == '\\':
		return stEscape
	case from == stText && c >= ' ', from == stEscape && shortEscapes[c] != 0, from == stHex1 && hexValue(c) >= 0:
		return stText
	case from == stEscape && c == 'u', from >= stHex4 && from < stHex1 && hexValue(c) >= 0:
		return from + 6
	}
	return stInvalid
}

// stringEnd checks the inside of a string. It returns the offset after its closing quote, or else that of the
// first byte that is wrong or missing.
func stringEnd(p []byte) (n int, closed bool) {
	rows, state := &stringRows, uint64(stText)
	for ; n+8 <= len(p); n += 8 {
		b := (*[8]byte)(p[n:])
		next := rows[b[3]] >> (rows[b[2]] >> (rows[b[1]] >> (rows[b[0]] >> (state & stMask) & stMask) & stMask) & stMask)
		next = rows[b[7]] >> (rows[b[6]] >> (rows[b[5]] >> (rows[b[4]] >> (next & stMask) & stMask) & stMask) & stMask)
		if next&stMask >= stClosed {
			break
		}
		state = next
	}
	for ; n < len(p); n++ {
		switch state = rows[p[n]] >> (state & stMask); state & stMask {
		case stClosed:
			return n + 1, true
		case stInvalid:
			return n, false
		}
	}
	return n, false
}

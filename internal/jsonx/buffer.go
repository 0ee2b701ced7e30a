package jsonx

// Reuse empties a scratch buffer. One that a large piece has grown is let go, so that an open stream stays small.
func Reuse(buffer []byte) []byte {
	if cap(buffer) > 8<<10 {
		return nil
	}
	return buffer[:0]
}

// TrimLeft removes leading JSON white space.
func TrimLeft(p []byte) []byte {
	for len(p) > 0 && IsBlank(p[0]) {
		p = p[1:]
	}
	return p
}

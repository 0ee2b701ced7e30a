package rewrite

// Memory grants working memory. A session asks it before it allocates more than twice the bytes that it was given
// for, such as an index of many small values. The grant lasts until the method returns: what stays counts in Held.
type Memory interface {
	// Reserve reports whether n more bytes may be allocated.
	Reserve(n int) bool
}

// turnSize is about what a choice takes before it holds anything.
const turnSize = 1 << 10

// Held is about the number of bytes that the request holds.
func (r *Request) Held() int { return r.size }

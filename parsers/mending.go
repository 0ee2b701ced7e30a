package parsers

// A Mending is a slip of the model's that a Parser has put right.
type Mending uint8

// The mendings.
const (
	MendedName    Mending = iota // the written name was not quite the tool's
	MissingCloser                // a brace, a bracket or a value's closer was supplied
	BadEscape                    // a JSON string held a raw control character, or a backslash that escapes nothing
	DoubleEncoded                // the arguments came inside a JSON string
	AlmostJSON                   // JSON had Python's quotes or words, bare keys, a trailing comma, doubled braces or a fence
	TagSlip                      // a marker was misspelt, doubled, stray, or of another dialect
)

// A MendingSink is a Sink that also wants to know what the Parser has put right.
type MendingSink interface {
	Sink
	// Mended concerns the latest call, and comes at most once for each Mending: right before its CallEnd, or for
	// the markup that follows its arguments, after it.
	Mended(Mending)
}

// mendings is a set.
type mendings uint8

func (s *mendings) add(m Mending) { *s |= 1 << m }

// report tells the sink what has been mended in the call since it last did.
func (p *Parser) report() {
	sink, ok := p.sink.(MendingSink)
	if !ok || p.trial.kind != noTrial {
		return
	}
	c := p.call
	if w := &p.family.spec.Write; valueForms[w.Values] && w.Argument == "" {
		c.reported.add(AlmostJSON) // Python is what this family writes
	}
	for m := Mending(0); c.mended>>m != 0; m++ {
		if (c.mended&^c.reported)>>m&1 != 0 {
			sink.Mended(m)
		}
	}
	c.reported |= c.mended
}

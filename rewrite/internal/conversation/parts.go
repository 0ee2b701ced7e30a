package conversation

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// Media are a set of the kinds of part that only some models take.
type Media uint8

// The media.
const (
	Image Media = 1 << iota
	Clip        // sound or video
	File        // such as a PDF

	anyMedia  = Image | Clip | File
	mediaBits = 3
)

var mediaByType = map[string]Media{
	`"image_url"`: Image, `"input_image"`: Image, `"image"`: Image,
	`"input_audio"`: Clip, `"audio_url"`: Clip, `"video_url"`: Clip,
	`"file"`: File, `"input_file"`: File,
}

var notes = map[Media]string{
	Image: "[An image was left out here, because this model cannot read images.]",
	Clip:  "[A recording was left out here, because this model cannot read sound or video.]",
	File:  "[A file was left out here, because this model cannot read files such as PDFs.]",
}

const surplusImage = "[An image was left out here, because the server takes no more in one request.]"

// A part is a piece of a message's content.
type part struct {
	json []byte // a string if the part is text, and otherwise all of it
	kind Media
}

func (p part) isText() bool { return jsonx.IsString(p.json) }

func textPart(text string) part { return part{json: jsonx.AppendString(nil, text)} }

// readPart consumes an element of a content list. The part has its json only if it is text.
func readPart(s *jsonx.Scanner) part {
	if s.Peek() == '"' {
		return part{json: s.Value()}
	}
	var kind, text []byte
	for key := range s.Members() {
		switch string(key) {
		case "type":
			kind = s.Value()
		case "text":
			text = s.Value()
		}
	}
	if string(kind) == `"text"` && jsonx.IsString(text) {
		return part{json: text}
	}
	return part{kind: mediaByType[string(kind)]}
}

// partsOf returns the parts of a content, without empty texts. The list is not nil.
func partsOf(content []byte) []part {
	parts := []part{}
	if len(content) > 0 && content[0] == '[' {
		s := jsonx.Scan(content)
		for range s.Elements() {
			start := s.Pos()
			p := readPart(&s)
			if p.json == nil {
				p.json = content[start:s.Pos()]
			}
			parts = append(parts, p)
		}
	} else if !jsonx.IsNull(content) {
		parts = append(parts, part{json: content})
	}
	return slices.DeleteFunc(parts, func(p part) bool { return string(p.json) == `""` })
}

// load returns the message's parts as they stand.
func (m *message) load() []part {
	if m.parts != nil {
		return m.parts
	}
	return partsOf(m.content)
}

func (m *message) media() Media { return Media(m.traits) & anyMedia }

// setParts replaces a message's content.
func (c *mender) setParts(m *message, parts []part) {
	c.edit(m).parts = parts
	m.traits &^= Traits(anyMedia)
	for _, p := range parts {
		m.traits |= Traits(p.kind)
	}
}

// join appends one message's content to another's.
func (c *mender) join(to, from *message) {
	c.edit(to).parts = append(to.load(), from.load()...)
	to.traits |= Traits(from.media())
}

// noteUnreadable puts a note in the place of each part that the model cannot take, and of the oldest images past the
// limit. The user's latest message stays, so that the server's refusal tells the user.
func (c *mender) noteUnreadable() {
	surplus := 0
	if c.MaxImages > 0 {
		surplus = c.outline.Images - c.MaxImages
	}
	latest := c.latestUser()
	for i := range c.messages {
		m := &c.messages[i]
		tooMany := surplus > 0 && m.media()&Image != 0
		if i == latest || m.media()&c.Unreadable == 0 && !tooMany {
			continue
		}
		parts := m.load()
		for j, p := range parts {
			if p.kind&c.Unreadable != 0 {
				parts[j] = textPart(notes[p.kind])
			} else if p.kind == Image && surplus > 0 {
				parts[j] = textPart(surplusImage)
				surplus--
			}
		}
		c.setParts(m, parts)
	}
}

// latestUser returns the place of the user's latest message, or -1 if a turn of the assistant follows it. So it does
// if the message follows a result: chat has no room for media there, so agents put a tool's in such a message.
func (c *mender) latestUser() int {
	for i := len(c.messages) - 1; i >= 0 && c.messages[i].role != assistant; i-- {
		if c.messages[i].role != user {
			continue
		}
		if i > 0 && c.messages[i-1].role == tool {
			break
		}
		return i
	}
	return -1
}

// moveResultImages opens a user's message after a turn's results with their images.
func (c *mender) moveResultImages() {
	if c.ResultImages || c.outline.Traits&resultImage == 0 {
		return
	}
	var images []part
	release := func() {
		if images != nil {
			c.add(&message{role: user, parts: images, traits: Traits(Image), edited: true})
			images = nil
		}
	}
	c.remake(func(m *message) {
		switch {
		case m.role == tool && m.media()&Image != 0:
			rest := []part{}
			for _, p := range m.load() {
				if p.kind == Image {
					images = append(images, p)
				} else {
					rest = append(rest, p)
				}
			}
			c.setParts(m, rest)
		case m.role == user && images != nil:
			c.setParts(m, append(images, m.load()...))
			images = nil
		case m.role != tool:
			release()
		}
		c.add(m)
	})
	release()
}

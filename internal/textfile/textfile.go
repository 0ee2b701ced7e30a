// Package textfile reads text in the encodings in which people save it.
package textfile

import (
	"encoding/binary"
	"unicode/utf16"
)

// ToUTF8 decodes UTF-16, which Windows PowerShell writes. Without a byte order mark it shows by the zero
// half of the first character, since a line begins in ASCII. x/text's BOMOverride misses that case.
func ToUTF8(content string) string {
	var order binary.ByteOrder
	switch {
	case len(content) < 2:
		return content
	case content[:2] == "\xff\xfe" || content[1] == 0:
		order = binary.LittleEndian
	case content[:2] == "\xfe\xff" || content[0] == 0:
		order = binary.BigEndian
	default:
		return content
	}
	raw := []byte(content)
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = order.Uint16(raw[2*i:])
	}
	return string(utf16.Decode(units))
}

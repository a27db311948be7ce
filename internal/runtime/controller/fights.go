package controller

import "time"

// FieldConflict is the condition that names a fight.
const FieldConflict = "FieldConflict"

const (
	// A change is undone at once this many times in a row. After that it is a fight.
	quickRepairs   = 10
	firstFightWait = 500 * time.Millisecond
	// A fight is over when a repair has held for this long.
	truce = 10 * time.Second
)

// Fights slows the repair of changes that someone makes again and again. The zero value has none.
type Fights struct{ byKey map[string]*fight }

type fight struct {
	about  string
	rounds int
	last   time.Time
	// lost is when the last repair was found undone.
	lost time.Time
}

// Wait says how long the repair of a change that was just found should be put off.
func (fs *Fights) Wait(key, about string) time.Duration {
	f := fs.byKey[key]
	if f == nil || f.about != about {
		return 0
	}
	if f.lost.Before(f.last) {
		f.lost = time.Now()
	}
	if f.lost.Sub(f.last) > truce {
		delete(fs.byKey, key)
		return 0
	}
	if f.rounds < quickRepairs {
		return 0
	}
	return max(0, time.Until(f.last.Add(Backoff(firstFightWait, f.rounds-quickRepairs+1))))
}

// Count records a repair.
func (fs *Fights) Count(key, about string) {
	if fs.byKey == nil {
		fs.byKey = map[string]*fight{}
	}
	if f := fs.byKey[key]; f == nil || f.about != about {
		fs.byKey[key] = &fight{about: about}
	}
	fs.byKey[key].rounds++
	fs.byKey[key].last = time.Now()
}

// Open says what a fight is about, if there is one, and when it will be over if the last repair holds.
func (fs *Fights) Open(key string) (about string, ends time.Duration) {
	f := fs.byKey[key]
	if f == nil {
		return "", 0
	}
	if f.lost.Before(f.last) {
		if ends = time.Until(f.last.Add(truce)); ends <= 0 {
			delete(fs.byKey, key)
			return "", 0
		}
	}
	if f.rounds < quickRepairs {
		return "", 0
	}
	return f.about, ends
}

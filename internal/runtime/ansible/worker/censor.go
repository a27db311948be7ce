package worker

// Of a task that may turn out to be hidden, no more lines than this are held back.
const maxHeld = 10_000

// censor passes events on, less the output of no_log tasks: since 2.19 Ansible prints their errors all the same.
//
// Whether no_log holds is known only with a task's result, because it may be a template.
func censor(tell func(Event)) func(Event) {
	var held []Event
	holding := false
	return func(event Event) {
		switch {
		case event.Type == "" && holding:
			if len(held) < maxHeld {
				held = append(held, event)
			}
			return
		case event.Type == "task" || event.Type == "recap" || event.Host != "" && event.Type != "debug":
			if event.Hidden && event.Type != "task" {
				held = []Event{{Message: event.Type + ": [" + event.Host + "] (the output is hidden by no_log)\n"}}
			}
			for _, line := range held {
				tell(line)
			}
			held, holding = nil, event.Hidden && (event.Type == "task" || event.OthersFollow)
		}
		tell(event)
	}
}

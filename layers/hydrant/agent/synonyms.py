"""Words that a query and a description may use for the same thing. A comma ends a group."""

GROUPS = (
    "create add new make open start generate, create write draft compose author, delete remove drop trash "
    "erase destroy discard cancel, clear purge flush invalidate prune wipe clean, update edit change modify "
    "set adjust rename fix, get read fetch retrieve show view see check look, read extract, list show "
    "enumerate browse, search find lookup look query filter locate, send post publish share, upload push "
    "put, download export save fetch, run execute exec invoke call, start launch begin boot, stop halt kill "
    "terminate shutdown end pause, restart reboot, retry rerun, close resolve complete finish done, undo "
    "revert rollback restore recover, copy duplicate clone, move transfer, reply answer respond, comment "
    "note feedback, approve accept, reject decline deny, book reserve reservation, reschedule postpone "
    "update, mute silence snooze disturb, enable activate, disable deactivate suspend, convert conversion "
    "transform, compare diff difference, merge combine, compress shrink smaller zip, trim cut crop, verify "
    "validate check audit review scan, debug diagnose troubleshoot, organize tidy sort clean, summarize "
    "summarise summary digest, suggest recommend idea, compute calculate estimate, buy purchase order, log "
    "record track, invite add, grant permission access privilege, login signin authenticate auth, ack "
    "acknowledge, issue ticket bug, repo repository, db database sql, k8s kubernetes kubectl, doc document "
    "documentation, folder directory dir, config configuration setting, error exception failure crash, load "
    "stress, slow latency performance speed, ram memory, server instance machine host vm, ssl tls https, "
    "cert certificate, vulnerability cve security, backup dump snapshot, log output trace, ci pipeline "
    "workflow build, dependency library package, secret password credential token, site website web "
    "webpage, url link, domain zone dns, app application, js javascript, ts typescript, spec specification, "
    "env environment, stats statistics metrics analytics, usage consumption, alert alarm notification, "
    "incident outage, shell terminal command bash, size big large biggest largest, email mail inbox, "
    "message chat, meeting event appointment calendar agenda, task todo, spreadsheet sheet excel, slides "
    "presentation deck powerpoint, chart graph plot visualization, diagram flowchart, user person people "
    "member someone colleague employee, customer client requester, contact lead, company organization "
    "business, cost spend bill expense, price quote rate, payment pay charge, money balance funds, discount "
    "coupon promo voucher, stock share equity, stock inventory, portfolio holdings positions, currency "
    "forex, crypto cryptocurrency bitcoin, store shop, contract agreement, vacation leave holiday pto, "
    "candidate applicant, resume cv, salary pay wage, recent latest last newest, past history previous, "
    "free available availability, status state, image picture photo screenshot, video movie clip, song "
    "track music, audio sound voice speech, color colour, light lamp bulb, temperature heating thermostat, "
    "energy power electricity, weather rain snow forecast, flight plane airline, hotel accommodation "
    "lodging, car drive vehicle, route directions navigate, near nearby, place location, trip travel "
    "vacation, food meal dish recipe cook dinner, exercise workout fitness, gift present, paper article, "
    "volume loud louder quiet quieter, add append insert attach, move transition, mark update set, book "
    "create, generate draw paint render, stop unsubscribe cancel, connection session, dispute chargeback, "
    "water irrigation sprinkler garden lawn, flight fare airfare, delegate spawn handoff, agent subagent, "
    "text paragraph content, report filing statement, make set, assign owner assignee, archive hide, label "
    "tag category, block ban blacklist, watch subscribe follow monitor, install deploy release ship, "
    "uninstall remove, import load ingest, scale resize, describe detail info information inspect, explain "
    "understand, increase raise boost, decrease reduce lower cut, optimize tune improve speed, test qa, "
    "notify alert ping, remind reminder, count number total, revenue sales income earnings, profit gain, "
    "tax vat, refund reimburse, invoice bill, receipt expense, loan mortgage debt, hire recruit onboard, "
    "job role position, boss manager, absent away out, survey questionnaire poll form, exam quiz test, "
    "learn study, teach lesson, story fiction novel, poem poetry verse, spelling typo, caption subtitle "
    "transcript, speak say announce, phone call telephone, shipping delivery ship, product item, cart "
    "checkout basket, door lock, blinds shades curtain, plug outlet socket, restaurant cafe, bus train "
    "transit, altitude elevation, address location, frontend interface, font typography, table relation, "
    "column field property, row record entry, replica standby, version revision, disk storage space, "
    "private internal, temporary expire expiry, automatic automation rule, health uptime, traffic visitor "
    "bandwidth, rename name title"
)
ABBREVIATIONS = {
    "pr": "pull request",
    "mr": "merge request",
    "dm": "direct message",
    "tts": "text speech",
    "stt": "speech text",
    "ooo": "out office",
    "kb": "knowledge base",
    "ls": "list",
    "ps": "list",
    "rm": "remove",
    "a11y": "accessibility",
    "ml": "machine learning",
    "ui": "interface",
    "2fa": "mfa",
}

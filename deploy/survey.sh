#!/bin/sh
# Installed as `survey`. It runs as the service's user, so that every file in the survey has one owner.
exec sudo --set-home --user survey env SURVEY_DATA=/var/lib/survey/data /opt/wildflower-survey/bin/survey "$@"

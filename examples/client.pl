#!/usr/bin/env perl
# A client that needs only what comes with Perl, written from docs/reference/socket.md.
# It answers each `kind=ping` event with a `kind=pong` that has the same other attributes.
use strict;
use warnings;
use IO::Socket::UNIX;
use JSON::PP;

my $json = JSON::PP->new->utf8;
chdir $ENV{ROAMCAST_STATE} or die "ROAMCAST_STATE: $!\n";    # A socket's path must be short.

sub connection {
    return IO::Socket::UNIX->new(Peer => 'node.sock') || die "no node: $!\n";
}

sub tell_node {
    my ($socket, $op, %fields) = @_;
    print {$socket} $json->encode({v => 1, op => $op, %fields}), "\n";
}

sub hear {
    my ($socket) = @_;
    my $line = <$socket> // exit;    # The node has stopped.
    my $message = $json->decode($line);
    die "$message->{error}: $message->{message}\n" if $message->{type} eq 'error';
    return $message;
}

# A subscription takes a connection of its own.
my ($events, $requests) = (connection(), connection());
tell_node($events, 'subscribe', filter => "kind = 'ping'", name => 'pings');
hear($events);
tell_node($requests, 'status');
my $id = hear($requests)->{status}{id};
print STDERR "answering on node $id\n";

while (my $event = hear($events)) {
    tell_node($requests, 'publish', attrs => {%{$event->{attrs}}, kind => 'pong', by => $id});
    hear($requests);
    tell_node($events, 'ack', id => $event->{id});
}

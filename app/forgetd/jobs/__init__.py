"""The queue. It lives in the database; a broker only wakes workers up."""

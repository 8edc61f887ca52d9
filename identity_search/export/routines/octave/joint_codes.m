function [u, v] = joint_codes(varargin)
    % Codes that compare as the rows of keys do in a dictionary. The keys are u and v in turn.
    [u, v] = key_codes(varargin{1:2});
    for at = 3:2:numel(varargin)
        [more_u, more_v] = key_codes(varargin{at:at + 1});
        span = numel(more_u) + numel(more_v);
        [u, v] = key_codes(u * span + more_u, v * span + more_v);
    end
end
